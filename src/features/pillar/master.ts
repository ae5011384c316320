// Gives each minion its own pillar, and nobody else's.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { Semaphore } from '../../base/semaphore.ts'
import type { StateSettings } from '../../config/settings.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { seal } from '../../net/sealing/one-time.ts'
import type { Reply, Request } from '../../protocol/control/control.ts'
import type { FileClient } from '../../protocol/files.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Revision } from '../../protocol/revision.ts'
import { fleetMemory } from '../../secrets/memory.ts'
import { localFiles } from '../../sources/local-files.ts'
import { encodeMasterOptions } from '../../states/master-options.ts'
import { decodeValue, encode, encodeValue } from '../../value/codec.ts'
import { type Dict, isDict } from '../../value/value.ts'
import { keysReadByStack, type PillarRequest } from './compile.ts'
import { decryptedIn, PillarCompiler, PillarFault } from './compiler.ts'

/** By the settings that it was made for, which a reload replaces. */
const compilers = new WeakMap<StateSettings, PillarCompiler>()
const turnsByHost = new WeakMap<AgentContext, Semaphore>()

/** What a pillar reads, at a revision of the git remotes if there are any. */
export function pillarFiles({ settings, log }: AgentContext, revision: Revision | undefined): FileClient {
  return localFiles(settings, log, revision ?? null)
}

/** Waits for a turn. Throws a `PillarFault`. */
export async function compileFor(
  host: AgentContext,
  request: PillarRequest,
  files: FileClient,
  signal: AbortSignal,
): Promise<Dict> {
  const compiler =
    compilers.get(host.settings.states) ?? new PillarCompiler(host.settings, host.log, host.servePillarTemplate)
  const turns = turnsByHost.get(host) ?? new Semaphore(limits.pillarCompilesMax)
  compilers.set(host.settings.states, compiler)
  turnsByHost.set(host, turns)
  const release = await turns.take(signal)
  return compiler.compile(request, files, signal).finally(release)
}

/** As `compileFor`, but a minion's grains count only as far as they choose no other pillar than its accepted ones. */
export function pillarOf(
  host: AgentContext,
  grant: Grant,
  { grains: claimed, ...request }: PillarRequest & { isFresh?: boolean },
  files: FileClient,
  signal: AbortSignal,
): Promise<Dict> {
  const { id, pillarenv, isFresh = false } = request
  const compile = (grains: Dict) => compileFor(host, { id, grains, pillarenv }, files, signal)
  // An orchestration, and a master that is no minion, have the master's own word for their grains.
  const isMinion = grant.roles.includes('minion') && host.membership.grant(grant.key)?.id === id
  if (!host.heldGrains || (!isMinion && grant.key === host.membership.key)) return compile(claimed)
  return host.heldGrains.pillar({ grant, claimed, pillarenv, isFresh, compile })
}

/** The id and the site are those of the asker's grant, whatever its grains claim. */
export async function servePillar(
  host: AgentContext,
  grant: Grant | null | undefined,
  { pillarenv, pin, sealTo, grains: claimed }: Extract<Request, { type: 'pillar' }>,
  signal: AbortSignal,
): Promise<Reply> {
  if (!grant?.roles.some((role) => role !== 'relay'))
    throw new MusterError('failed', 'A host that is only a relay gets no pillar.')
  const { id, site, key } = grant
  const grains = decodeValue(claimed)
  if (!isDict(grains)) throw new MusterError('failed', 'The grains are not a dict.')
  grains.set('id', id).set('site', site)
  const revision = await host.bulk?.revisions?.find(pin, key, signal)
  try {
    const pillar = await pillarOf(
      host,
      grant,
      { id, grains, pillarenv, isFresh: true },
      pillarFiles(host, revision),
      signal,
    )
    const options = encodeMasterOptions(host.settings)
    const told = { secrets: decryptedIn(pillar), keys: host.settings.states.secretKeys }
    fleetMemory(host.settings).rememberPillar(pillar, told.keys)
    const stackKeys = keysReadByStack.get(pillar) ?? []
    return {
      type: 'pillar',
      ...seal(encodeValue(pillar), sealTo),
      ...(options && { options: seal(options, sealTo) }),
      ...(told.secrets.length + told.keys.length > 0 && { secrets: seal(encode(told), sealTo) }),
      ...(stackKeys.length > 0 && { stackKeys: seal(encode(stackKeys), sealTo) }),
      ...(revision && { revision: revision.id }),
    }
  } catch (error) {
    if (!(error instanceof PillarFault)) throw error
    host.log.warn({ minion: id, at: error.message }, 'a pillar failed to compile')
    const command = `muster run pillar.show_pillar ${id}${pillarenv ? ` pillarenv=${pillarenv}` : ''}`
    const where = error.message && `The fault is in ${error.message}. `
    throw new MusterError(error.kind, `${where}For the cause, on ${host.settings.id}: ${command}`)
  }
}
