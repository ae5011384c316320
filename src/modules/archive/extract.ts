// Extracts an archive in a private directory, and then moves it into place without following a link. tar and unzip
// themselves would write through any link that they find in their way.
import type { Stats } from 'node:fs'
import { mkdir, open } from 'node:fs/promises'
import { relative } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { HeldDirectory, type Ownership, walk } from '../../os/files/held-directory.ts'
import type { Supervisor } from '../../os/processes/process.ts'
import { runTool } from '../../os/processes/program.ts'
import { mergeTree, putInPlace } from '../file/move-tree.ts'
import { type Members, membersOf } from './members.ts'
import { tarEntries } from './tar.ts'
import { isReadable, unpackZip, zipEntries } from './zip.ts'

export type Format = 'tar' | 'zip'

interface Source {
  file: string
  format: Format
  /** Words for tar or unzip. */
  options: string[]
  /** Words for unzip that come after the archive. */
  selection?: string[]
}

export interface Archive extends Source {
  members: Members
  /** Returns what the tool printed. */
  unpack(into: string): Promise<string>
}

/** Tells the format by the content, since a download has no name. A zip file may start with a program. */
export async function formatOf(path: string): Promise<Format> {
  const file = await open(path)
  const head = (await file.read(Buffer.alloc(262), 0, 262, 0).finally(() => file.close())).buffer.toString('latin1')
  return !head.endsWith('ustar') && /^(PK|#!|MZ)/.test(head) ? 'zip' : 'tar'
}

const hasOption = (options: string[], letters: string, ...names: string[]) =>
  options.some((word) =>
    word.startsWith('--')
      ? word.length > 4 && names.some((name) => name.startsWith(word.slice(2).replace(/=.*/s, '')))
      : /^-[a-zA-Z:]+$/.test(word) && [...letters].some((letter) => word.includes(letter)),
  )

/** tar reads a first word without a dash as option letters. It detects the compression, and is given `x` and `f`. */
function tarOptions([first = '', ...rest]: string[]): string[] {
  return [/^[a-zA-Z]+$/.test(first) ? `-${first}` : first, ...rest]
    .map((word) => (/^-[a-zA-Z]+$/.test(word) ? word.replace(/[xfzjJa]/g, '') : word))
    .filter((word) => !['', '-', '--extract', '--get', '--file'].includes(word))
}

export async function readArchive(source: Source, job: Supervisor): Promise<Archive> {
  const { file, format, selection = [] } = source
  const options = format === 'tar' ? tarOptions(source.options) : source.options
  const leaves = format === 'tar' ? hasOption(options, 'CP', 'directory', 'absolute-names') : hasOption(options, 'd:')
  if (leaves || options.some((word) => /^(-C|-d|--one-top-level=)[/.]/.test(word)))
    throw new MusterError('usage', 'The options may not send files to another directory.')
  const needsOld =
    format === 'tar'
      ? hasOption(options, 'gG', 'backup', 'suffix', 'incremental', 'listed-incremental', 'recursive-unlink')
      : hasOption(options, 'Bf')
  if (needsOld) throw new MusterError('usage', 'Options that back up, freshen or delete old files are not supported.')
  if (format === 'tar') {
    const unpack = (cwd: string) => runTool(['tar', '-x', '--force-local', '-f', file, ...options], job, { cwd })
    return { file, format, options, members: membersOf(await tarEntries(file, options, job)), unpack }
  }
  const entries = await zipEntries(file)
  if (entries.some(({ isEncrypted }) => isEncrypted) && !hasOption(options, 'P'))
    throw new MusterError('failed', 'The archive needs a password.')
  const isPlain = options.length + selection.length === 0 && entries.every(isReadable)
  const unpack = (cwd: string) =>
    isPlain
      ? unpackZip(file, entries, cwd, job.signal).then(() => '')
      : runTool(['unzip', '-o', '-q', '-^', ...options, file, ...selection], job, { cwd })
  const flat = entries
    .filter(({ kind }) => kind !== 'directory')
    .map((entry) => ({ ...entry, name: entry.name.replace(/.*\//s, '') }))
  return { file, format, options, members: membersOf(hasOption(options, 'j') ? flat : entries), unpack }
}

/** Applies the options that keep existing files. The tool cannot, since it extracts into an empty directory. */
function keepsOld({ format, options }: Archive): (old: Stats, fresh: Stats) => boolean {
  const isTar = format === 'tar'
  const all = isTar ? hasOption(options, 'k', 'keep-old-files', 'skip-old-files') : hasOption(options, 'n')
  const newer = isTar ? hasOption(options, '', 'keep-newer-files') : hasOption(options, 'u')
  const directories = hasOption(options, '', 'no-overwrite-dir') || !isTar
  return (old, fresh) =>
    all || (old.isDirectory() && fresh.isDirectory() ? directories : newer && old.mtimeMs >= fresh.mtimeMs)
}

interface Placement {
  /** Each top-level path of the archive wholly replaces what exists under its name. */
  clean?: boolean
  /** A directory may replace a file, and the reverse. */
  force?: boolean
  /** The owner of everything that is extracted. Modes stay as in the archive. */
  owner?: Ownership
}

/** Extracts into the directory `real`, which a damaged archive leaves unchanged. Returns what the tool printed. */
export function extract(archive: Archive, real: string, { clean, force, owner }: Placement, { signal }: Supervisor) {
  const isKept = keepsOld(archive)
  const keeps = (path: string, old: Stats, fresh: Stats) =>
    (old.isDirectory() && archive.members.get(relative(real, path))?.isImplied) || isKept(old, fresh)
  return HeldDirectory.open(real, (target) =>
    target.withScratch(async (scratch) => {
      // Extract into a subdirectory, since an archive may set the mode of the directory that it is extracted into.
      await mkdir(scratch.at('staged'))
      return scratch.within('staged', async (staged) => {
        const printed = await archive.unpack(staged.address)
        await scratch.setOwnership('staged', { mode: 0o700 })
        if (owner)
          await walk(staged, ({ directory, name, stats }) =>
            directory.setOwnership(name, { ...owner, mode: stats.mode }),
          )
        if (!clean) await mergeTree(staged, target, { signal, force, keeps })
        else for (const name of await staged.names()) await putInPlace([staged, name], [target, name])
        return printed
      })
    }),
  )
}
