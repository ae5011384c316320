// Gives each minion its own pillar, and nobody else's.

import { MusterError } from '../../base/errors.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { seal } from '../../net/sealing/one-time.ts'
import type { FleetReplyOf, FleetRequest } from '../../protocol/control/fleet-requests.ts'
import type { FileClient } from '../../protocol/files.ts'
import type { Grant } from '../../protocol/records.ts'
import { fleetMemory } from '../../secrets/memory.ts'
import type { PillarRequest } from '../../states/ask-pillar.ts'
import { encodeMasterOptions } from '../../states/master-options.ts'
import { decodeValue, encode, encodeValue } from '../../value/codec.ts'
import { type Dict, isDict } from '../../value/value.ts'
import { keysReadByStack } from './compile.ts'
import { compileFor, pillarFiles } from './compile-for.ts'
import { decryptedIn, PillarFault } from './compiler.ts'
import { HeldGrains } from './held-grains/held-grains.ts'

type Services = Pick<MasterContext, 'bulk' | 'log' | 'membership' | 'parts' | 'serve' | 'settings'>

/** As `compileFor`, but leaves out changed grains that would select other pillar data than the accepted ones do. */
export function pillarOf(
  host: Services,
  grant: Grant,
  { grains: claimed, ...request }: PillarRequest & { isFresh?: boolean },
  files: FileClient,
  signal: AbortSignal,
): Promise<Dict> {
  const { id, pillarenv, isFresh = false } = request
  const compile = (grains: Dict) => compileFor(host, { id, grains, pillarenv }, files, signal)
  // The grains of an orchestration, or of a master that is no minion, are the master's own and need no review.
  const isMinion = grant.roles.includes('minion') && host.membership.grant(grant.key)?.id === id
  if (!isMinion && grant.key === host.membership.key) return compile(claimed)
  return host.parts.get(HeldGrains).pillar({ grant, claimed, pillarenv, isFresh, compile })
}

/** The id and the site are those of the asker's grant, whatever its grains claim. */
export async function servePillar(
  host: Services,
  grant: Grant | null | undefined,
  { pillarenv, pin, sealTo, grains: claimed }: Extract<FleetRequest, { type: 'pillar' }>,
  signal: AbortSignal,
): Promise<FleetReplyOf<'pillar'>> {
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
