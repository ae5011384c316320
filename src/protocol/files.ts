// The seam between functions and the file server, wherever it is.

import { MusterError } from '../base/errors.ts'
import type { Content } from './names.ts'
import type { Pin } from './revision.ts'

export interface ServedFile extends Content {
  mode: number
}

export type Link = [path: string, target: string]

/** Sorted paths from the top of an environment, with forward slashes. */
export interface Listing {
  files: string[]
  dirs: string[]
  /** The symbolic links that stay within the roots, with their text. What each leads to is also listed under its path. */
  links: Link[]
  /** Links that are left out of the listing since they leave the roots. A link to a folder ends in a slash. */
  outside?: string[]
}

/**
 * A `path` starts at the top of an environment, with no `salt://`. One that leaves the roots is an error. An
 * environment that the server lacks is empty.
 */
export interface FileClient {
  /** The masters' git revision that this job reads. Without one from its issuer, the first answer sets it. */
  pin?: Pin
  environments(): Promise<string[]>
  /** What lies below `folder`, or everything. */
  list(saltenv: string, folder?: string): Promise<Listing>
  /** Null if there is no such file. */
  hash(path: string, saltenv: string): Promise<ServedFile | null>
  /** As `hash`, with a local file that holds the content. Read it soon, and do not change it. */
  fetch(path: string, saltenv: string): Promise<(ServedFile & { local: string }) | null>
  /** Only where the server is remote: for each path, a local file that already holds its content, or null. */
  held?(paths: string[], saltenv: string): Promise<Map<string, string | null>>
  /** As `fetch`, for a source of the `muster cp` job that is running. */
  fetchSent(content: Content): Promise<string>
  /** Copies a local file to a master, which files it under this minion as `name`. */
  push(local: string, name: string): Promise<void>
}

/** Reads `salt://PATH[?saltenv=ENV]`. Null for any other text. */
export function parseSaltUrl(url: string, saltenv = 'base'): { path: string; saltenv: string } | null {
  const [, path, named] = /^salt:\/\/\|?(.*?)(?:\?saltenv=([^&?]+))?$/s.exec(url) ?? []
  return path === undefined ? null : { path, saltenv: named ?? saltenv }
}

/** The parts of a path that must stay below some folder. */
export function pathParts(path: string): string[] {
  const parts = path.split('/').filter((part) => part !== '' && part !== '.')
  if (path.includes('\0')) throw new MusterError('usage', 'A path cannot hold a NUL character.')
  if (path.split(/[\\/]/).includes('..'))
    throw new MusterError('usage', `'${path}' leaves its root: '..' is not allowed.`)
  return parts
}

export function noSuchFile(path: string, saltenv: string): MusterError {
  return new MusterError(
    'failed',
    `salt://${path} is not in the environment '${saltenv}'. List its files with cp.list_master.`,
  )
}

export function leavesRoots(path: string, saltenv: string): MusterError {
  return new MusterError('failed', `'${path}' is a link that leaves the roots of '${saltenv}', so it is not served.`)
}

/** Says whether a link that a listing leaves out could have changed the result. */
export type LinkTest = (path: string) => boolean

/** Throws if the listing left out a link that `matters`, since Salt would have given the host what it leads to. */
export function complete(listing: Listing, saltenv: string, matters: LinkTest = () => true): Listing {
  const link = listing.outside?.find(matters)
  if (link !== undefined) throw leavesRoots(link, saltenv)
  return listing
}

/** Whether a path that begins with `start` could be this link's, or lie below it. */
export function mayHold(link: string, start: string): boolean {
  return link.startsWith(start) || (link.endsWith('/') && start.startsWith(link))
}

/** The function that `muster cp` calls. */
export const RECEIVE = 'cp.receive'
