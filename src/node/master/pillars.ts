// Gives each minion its own pillar, and nobody else's.
import { decodeValue, encodeValue } from '../../core/codec.ts'
import type { Reply, Request } from '../../core/control.ts'
import { MusterError } from '../../core/errors.ts'
import type { Grant } from '../../core/records.ts'
import { isDict } from '../../core/value.ts'
import { PillarCompiler, PillarFault } from '../../states/pillar-compiler.ts'
import { seal } from '../../states/seal.ts'
import type { Host } from '../host.ts'

const compilers = new WeakMap<Host, PillarCompiler>()

export function pillarCompiler(host: Host): PillarCompiler {
  const compiler = compilers.get(host) ?? new PillarCompiler(host.settings, host.log)
  compilers.set(host, compiler)
  return compiler
}

/** The id and the site are those of the asker's grant, whatever its grains claim. */
export async function servePillar(
  host: Host,
  grant: Grant | null | undefined,
  request: Extract<Request, { type: 'pillar' }>,
  signal: AbortSignal,
): Promise<Reply> {
  if (!grant?.roles.some((role) => role !== 'relay'))
    throw new MusterError('failed', 'A host that is only a relay gets no pillar.')
  const { id, site } = grant
  const grains = decodeValue(request.grains)
  if (!isDict(grains)) throw new MusterError('failed', 'The grains are not a dict.')
  grains.set('id', id).set('site', site)
  try {
    const pillar = await pillarCompiler(host).compile({ id, grains, pillarenv: request.pillarenv }, signal)
    return { type: 'pillar', ...seal(encodeValue(pillar), request.sealTo) }
  } catch (error) {
    if (!(error instanceof PillarFault)) throw error
    host.log.warn({ minion: id, at: error.message }, 'a pillar failed to compile')
    const command = `muster run pillar.show_pillar ${id}${request.pillarenv ? ` pillarenv=${request.pillarenv}` : ''}`
    const where = error.message && `The fault is in ${error.message}. `
    throw new MusterError('failed', `${where}For the cause, on ${host.settings.id}: ${command}`)
  }
}
