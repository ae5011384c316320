// Scripts with the names of Salt's commands, which run muster's.
import { lstat, readFile, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { MusterError } from '../base/errors.ts'
import { shellWord } from '../base/shell-word.ts'
import { makeDirectories } from '../os/files/directories.ts'
import { replaceFile } from '../os/files/replace-file.ts'

const COMMANDS = { salt: 'exec', 'salt-call': 'call', 'salt-run': 'run', 'salt-key': 'key', 'salt-cp': 'cp' }
const MARK = 'Written by muster shims'
const SHIM_MAX_BYTES = 16_384
const ON_WINDOWS = process.platform === 'win32'

/** Where `--force` keeps the file that a shim replaced. */
const asideOf = (file: string) => `${file}.before-muster`

export interface ShimOptions {
  /** The words that start muster, whatever the PATH. */
  program: string[]
  /** Used unless the caller sets MUSTER_DIR or gives -c. */
  configDir: string | undefined
  force: boolean
}

function shimsIn(dir: string): { file: string; command: string }[] {
  return Object.entries(COMMANDS).map(([name, command]) => ({
    file: join(dir, ON_WINDOWS ? `${name}.cmd` : name),
    command,
  }))
}

function script(command: string, { program, configDir }: ShimOptions): string {
  if (ON_WINDOWS) {
    const quote = (word: string) => `"${word.replaceAll('%', '%%')}"`
    const config = configDir ? [`if not defined MUSTER_DIR set ${quote(`MUSTER_DIR=${configDir}`)}`] : []
    return [
      '@echo off',
      `rem ${MARK}`,
      'setlocal',
      ...config,
      `${program.map(quote).join(' ')} ${command} %*`,
      '',
    ].join('\r\n')
  }
  const config = configDir ? [`[ -n "$MUSTER_DIR" ] || export MUSTER_DIR=${shellWord(configDir)}`] : []
  return ['#!/bin/sh', `# ${MARK}`, ...config, `exec ${program.map(shellWord).join(' ')} ${command} "$@"`, ''].join(
    '\n',
  )
}

/** A link is never a shim: writing to it would change the file that it leads to. */
async function occupantOf(file: string): Promise<'none' | 'shim' | 'other'> {
  const found = await lstat(file).catch(() => null)
  if (!found) return 'none'
  return found.isFile() && found.size < SHIM_MAX_BYTES && (await readFile(file, 'utf8')).includes(MARK)
    ? 'shim'
    : 'other'
}

/** Writes all the shims or, if another file is in the way of one, none. Reports each step to `tell`. */
export async function writeShims(dir: string, options: ShimOptions, tell: (step: string) => void): Promise<void> {
  const taken: string[] = []
  for (const { file } of shimsIn(dir)) if ((await occupantOf(file)) === 'other') taken.push(file)
  if (taken.length > 0 && !options.force) {
    throw new MusterError(
      'unavailable',
      `nothing was written, since this would replace ${taken.join(', ')}. Choose a folder that comes earlier on the ` +
        `PATH, or give --force, which keeps each as ${asideOf('NAME')}.`,
    )
  }
  for (const aside of taken.map(asideOf)) {
    if ((await occupantOf(aside)) !== 'none')
      throw new MusterError('unavailable', `nothing was written, since ${aside} is there already. Move it away.`)
  }
  await makeDirectories(dir)
  for (const { file, command } of shimsIn(dir)) {
    if (taken.includes(file)) {
      await rename(file, asideOf(file))
      tell(`moved ${file} to ${asideOf(file)}`)
    }
    await replaceFile(file, script(command, options), { mode: 0o755 })
    tell(`wrote ${file}`)
  }
}

/** Removes only shims, and puts back what they replaced. */
export async function removeShims(dir: string, tell: (step: string) => void): Promise<void> {
  for (const { file } of shimsIn(dir)) {
    if ((await occupantOf(file)) !== 'shim') continue
    const hasOriginal = (await occupantOf(asideOf(file))) !== 'none'
    await (hasOriginal ? rename(asideOf(file), file) : rm(file))
    tell(`${hasOriginal ? 'restored' : 'removed'} ${file}`)
  }
}
