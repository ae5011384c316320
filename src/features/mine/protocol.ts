import * as v from 'valibot'
import { type Tagged, tagged } from '../../protocol/control/rpc.ts'
import { Target } from '../../protocol/job.ts'
import { Bytes } from '../../protocol/names.ts'

export const MineRequest = tagged('mine-get', { target: Target, names: v.array(v.string()) })
export type MineRequest = v.InferOutput<typeof MineRequest>

/** Each finding is a minion's id, a name, and the encoded value. */
export const MineReply = tagged('mine', { found: v.array(v.tuple([v.string(), v.string(), Bytes])) })
export type MineReply = v.InferOutput<typeof MineReply>

export function isMineRequest(request: Tagged): boolean {
  return request.type === 'mine-get'
}
