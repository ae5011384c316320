import { MusterError } from '../../base/errors.ts'
import { readable } from '../../os/files/raw-bytes.ts'

export type Kind = 'file' | 'directory' | 'link'

export interface Member {
  kind: Kind
  /** A directory that the archive has only as a part of other paths, and so with no owner or mode. */
  isImplied: boolean
}

/** By path relative to the target directory, parents first. The target directory itself is not included. */
export type Members = Map<string, Member>

/** Throws for a name that would leave the directory. */
export function memberPath(name: string): string {
  const parts = name.split(process.platform === 'win32' ? /[\\/]/ : '/').filter((part) => part !== '' && part !== '.')
  if (parts.includes('..'))
    throw new MusterError('failed', `The archive has '${readable(name)}', which leaves its directory.`)
  return parts.join('/')
}

export function membersOf(entries: { name: string; kind: Kind }[]): Members {
  const members: Members = new Map()
  for (const { name, kind } of entries) {
    const path = memberPath(name)
    const parents = path
      .split('/')
      .map((_, depth, parts) => parts.slice(0, depth).join('/'))
      .slice(1)
    if (parents.some((parent) => (members.get(parent)?.kind ?? 'directory') !== 'directory'))
      throw new MusterError('failed', `The archive has '${readable(name)}' below a link or a file.`)
    for (const parent of parents) if (!members.has(parent)) members.set(parent, { kind: 'directory', isImplied: true })
    if (path !== '') members.set(path, { kind, isImplied: false })
  }
  return members
}
