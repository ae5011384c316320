// What masters compare with each other: their roots and their rules.
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { Text } from './statements.ts'

const Digests = v.array(v.tuple([Text, Text]))

export const Setup = v.object({
  /** A digest for each setting and each environment of the roots, by name. One that is not set is left out. */
  parts: Digests,
  /** For the environments that were asked for: a digest for each file, by path. */
  files: v.array(v.tuple([Text, v.pipe(Digests, v.maxLength(limits.comparedFilesMax))])),
})
export type Setup = v.InferOutput<typeof Setup>
