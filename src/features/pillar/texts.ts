// A file cache for the pillars that one target compiles. Without it, reading the files takes most of the time.

import { limits } from '../../base/limits.ts'
import type { FileClient } from '../../protocol/files.ts'
import type { Texts } from '../../states/session.ts'

const shared = new WeakMap<FileClient, Map<string, Texts>>()

/** From now on, the pillars that are compiled with this client read each file once. */
export function shareTexts(files: FileClient): void {
  shared.set(files, new Map())
}

/** The cache for one tree of files, or undefined unless `shareTexts` was called for this client. */
export function sharedTexts(files: FileClient, tree: string): Texts | undefined {
  const trees = shared.get(files)
  if ((trees?.get(tree)?.size ?? Number.POSITIVE_INFINITY) > limits.pillarTextsMax) trees?.set(tree, new Map())
  return trees?.get(tree)
}
