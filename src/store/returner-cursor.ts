import * as v from 'valibot'
import { Count, Key } from '../protocol/names.ts'

/** How far one returner has come. It may fall behind what was written, but never runs ahead. */
export const ReturnerCursor = v.object({
  /** By master: how much of its feed has been written. */
  serials: v.array(v.tuple([Key, Count])),
  /** The returner's place in the event log, if it takes events. */
  events: v.nullable(v.string()),
  dropped: Count,
})
export type ReturnerCursor = v.InferOutput<typeof ReturnerCursor>
