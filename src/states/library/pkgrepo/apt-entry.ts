// One of apt's sources, and the one-line form of .list files.
import { wordsOf } from '../text-file.ts'

export interface Entry {
  enabled: boolean
  type: string
  /** As a one-line entry has them: `arch=amd64,arm64`. */
  options: string[]
  uri: string
  dist: string
  comps: string[]
  comment?: string
}

/** How a file holds its entries. */
export interface Format {
  entries(lines: string[]): Entry[]
  /** Takes what `entry` names out of those entries that `isAffected` picks. `replacement` goes where the first was, or last. */
  rewrite(lines: string[], entry: Entry, isAffected: (other: Entry) => boolean, replacement?: Entry): string[]
}

export function parseEntry(line: string): Entry | null {
  const [, off, type, options = '', rest = ''] = /^\s*(#\s*)?(deb(?:-src)?)\s+(?:\[(.*?)\]\s*)?(.+)$/.exec(line) ?? []
  const [uri, dist, ...comps] = wordsOf(rest)
  const comment = /#\s*(.*)/.exec(rest)?.[1]?.trim()
  return type && uri && dist ? { enabled: !off, type, options: wordsOf(options), uri, dist, comps, comment } : null
}

function formatEntry({ enabled, type, options, uri, dist, comps, comment }: Entry): string {
  const bracketed = options.length > 0 ? `[${options.join(' ')}]` : []
  return [enabled ? [] : '#', type, bracketed, uri, dist, comps, comment ? `# ${comment}` : []].flat().join(' ')
}

export const sameUri = (left: string, right: string) => left.replace(/\/+$/, '') === right.replace(/\/+$/, '')

/** Whether both give a host some of the same packages. An entry without components stands for all of its suite. */
export function overlaps(entry: Entry, other: Entry): boolean {
  const isSuite = entry.type === other.type && sameUri(entry.uri, other.uri) && entry.dist === other.dist
  return isSuite && (entry.comps.length === 0 || entry.comps.some((each) => other.comps.includes(each)))
}

/** The components of `other` that `entry` does not name. */
export const otherComps = (entry: Entry, other: Entry) =>
  entry.comps.length === 0 ? [] : other.comps.filter((each) => !entry.comps.includes(each))

export const oneLine: Format = {
  entries: (lines) => lines.flatMap((line) => parseEntry(line) ?? []),
  rewrite(lines, entry, isAffected, replacement) {
    const pending = replacement ? [replacement] : []
    const edited = lines.flatMap((line) => {
      const other = parseEntry(line)
      if (!other || !overlaps(entry, other) || !isAffected(other)) return line
      const comps = otherComps(entry, other)
      const added = pending.splice(0).map((each) => ({ ...each, comment: each.comment ?? other.comment }))
      return [...(comps.length > 0 ? [{ ...other, comps }] : []), ...added].map(formatEntry)
    })
    return [...edited, ...pending.map(formatEntry)]
  },
}
