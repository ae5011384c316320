// Fetches this host's pillar from a master. It loads no renderer, so that an idle minion can afford it.
import * as v from 'valibot'
import { MusterError } from '../base/errors.ts'
import type { StateSettings } from '../config/states.ts'
import type { JobContext } from '../functions/executor.ts'
import { oneTimeKey } from '../net/sealing/one-time.ts'
import type { FleetRequestOf } from '../protocol/control/fleet-requests.ts'
import { PillarSecrets } from '../secrets/memory.ts'
import { decode, decodeValue, encodeValue } from '../value/codec.ts'
import { type Dict, isDict } from '../value/value.ts'

type Question = Pick<FleetRequestOf<'pillar'>, 'pillarenv' | 'pin'>

/** The pillarenv of a run that names no environment. */
export function usualPillarenv(states: StateSettings): string | null {
  return (states.pillarenvFromSaltenv ? states.saltenv : null) ?? states.pillarenv
}

/** `options` are the encoded settings that the master passes on. */
export async function askPillar(ask: JobContext['askMaster'], grains: Dict, question: Question) {
  const { key, unseal } = oneTimeKey()
  for await (const reply of ask({ type: 'pillar', grains: encodeValue(grains), sealTo: key, ...question })) {
    if (reply.type !== 'pillar') continue
    const pillar = decodeValue(unseal(reply))
    const secrets = reply.secrets && v.parse(PillarSecrets, decode(unseal(reply.secrets)))
    const stackKeys = reply.stackKeys && v.parse(v.array(v.string()), decode(unseal(reply.stackKeys)))
    if (isDict(pillar))
      return { pillar, secrets, stackKeys, revision: reply.revision, options: reply.options && unseal(reply.options) }
  }
  throw new MusterError('failed', 'The master sent none.')
}

export interface PillarRequest {
  id: string
  grains: Dict
  /** Null merges every environment. */
  pillarenv: string | null
}
