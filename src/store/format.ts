// Which releases may open a store.
import { readFile, writeFile } from 'node:fs/promises'
import path from 'node:path'
import { MusterError } from '../base/errors.ts'
import type { Disk } from './disk.ts'

/** Raise it with a migration whenever a release stores something that the one before would misread. */
export const FORMAT_VERSION = 1
/** The key is authoritative. The file repeats it, since merely opening LevelDB rewrites files. */
const FORMAT_KEY = 'meta/format'
const FORMAT_FILE = 'FORMAT'

function demand(format: string, directory: string): void {
  if (format === String(FORMAT_VERSION)) return
  const fault =
    Number(format) > FORMAT_VERSION
      ? `has format ${format}, and this release reads format ${FORMAT_VERSION}. Upgrade muster.`
      : `is damaged: its ${FORMAT_FILE} file or key names no format of muster's.`
  // A restart cures neither fault, and a service manager stops retrying at a usage error's exit status.
  throw new MusterError('usage', `the store in ${directory} ${fault}`)
}

/** Call before opening the store. False if there is no FORMAT file, or a power cut left it empty. */
export async function checkFormatFile(directory: string): Promise<boolean> {
  const format = (await readFile(path.join(directory, FORMAT_FILE), 'utf8').catch(() => '')).trim()
  if (format) demand(format, directory)
  return format !== ''
}

export async function writeFormatFile(directory: string): Promise<void> {
  // The format key guards the store too, so a full disk need not stop the start.
  await writeFile(path.join(directory, FORMAT_FILE), `${FORMAT_VERSION}\n`).catch(() => {})
}

export async function checkFormatKey(disk: Disk, directory: string): Promise<void> {
  const [stored] = await disk.getMany([FORMAT_KEY])
  if (stored) demand(Buffer.from(stored).toString(), directory)
  else await disk.write([{ key: FORMAT_KEY, value: Buffer.from(String(FORMAT_VERSION)) }], true)
}
