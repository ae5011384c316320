// `contents_pillar` makes a secret of a file's whole content, old and new, whatever its key.
import { str } from '../../value/python-text.ts'
import { traverse } from '../../value/traverse.ts'
import type { Dict } from '../../value/value.ts'
import type { Chunk } from '../compile/chunk.ts'
import type { Session } from '../session.ts'

/** Registers the secrets before the first state runs, since any state may print them. */
export function noteContents(chunks: Chunk[], { pillar, host }: Session): void {
  const contents = chunks.flatMap(({ args }) => {
    const delimiter = str(args.get('contents_delimiter') ?? ':')
    return [args.get('contents_pillar') ?? []].flat().map((path) => traverse(pillar, str(path), delimiter) ?? null)
  })
  host.secrets.add(contents)
}

export function noteDiff({ args }: Chunk, changes: Dict, { host }: Session): void {
  const diff = changes.get('diff')
  if (args.get('contents_pillar') && typeof diff === 'string') host.secrets.addDiff(diff)
}
