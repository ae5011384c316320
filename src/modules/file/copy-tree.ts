// Copies a file, a link or a whole directory as it is, and never through a link.
import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import * as fs from 'node:fs/promises'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { MusterError } from '../../base/errors.ts'
import type { HeldDirectory } from '../../os/files/held-directory.ts'
import { encodeRaw } from '../../os/files/raw-bytes.ts'
import { toolError } from '../../os/processes/program.ts'

export interface CopyOptions {
  signal: AbortSignal
  /** The original is to be removed, so a file that changes while it is read is a failure. */
  isMove?: boolean
}

/** `scratch` gets the copy under the same name. */
export async function copyEntry(from: HeldDirectory, name: string, scratch: HeldDirectory, options: CopyOptions) {
  await ((await hasGnuTar()) ? copyWithTar : copyPlainly)(from, name, scratch, options)
}

function hasGnuTar(): Promise<boolean> {
  return new Promise((resolve) => execFile('tar', ['--version'], (_, printed) => resolve(printed.includes('GNU tar'))))
}

const AS_IT_IS = ['--numeric-owner', '--acls', '--xattrs', '--xattrs-include=*', '-f', '-']

/** GNU tar reads by descriptors, which cp does not, and keeps ACLs, attributes, hard links and holes, which Node cannot. */
async function copyWithTar(from: HeldDirectory, name: string, to: HeldDirectory, { signal, isMove }: CopyOptions) {
  const tar = ({ address }: HeldDirectory, ...words: string[]) =>
    spawn('tar', [...AS_IT_IS, ...words], { cwd: address, env: { PATH: process.env.PATH, LC_ALL: 'C' }, signal })
  const reader = tar(from, '-c', '--format=posix', '--sparse', '--null', '-T', '-')
  const writer = tar(to, '-x', '-p')
  reader.stdin.on('error', () => {}).end(encodeRaw(`./${name}\0`))
  // If the writer exits early, drain the reader, or it would block for ever on a full pipe.
  reader.stdout.pipe(writer.stdin.on('error', () => {}).on('close', () => reader.stdout.resume()))
  const [read, written] = await Promise.all([ending(reader), ending(writer)])
  signal.throwIfAborted()
  if (written.retcode !== 0) throw toolError(['tar'], written)
  if (read.retcode > (isMove ? 0 : 1)) throw toolError(['tar'], read)
}

async function ending(child: ChildProcess) {
  const [stderr] = await Promise.all([child.stderr ? text(child.stderr) : '', once(child, 'exit').catch(() => {})])
  return { retcode: child.exitCode === null || child.exitCode < 0 ? 2 : child.exitCode, stdout: '', stderr }
}

async function copyPlainly(from: HeldDirectory, name: string, to: HeldDirectory, options: CopyOptions): Promise<void> {
  options.signal.throwIfAborted()
  let stats = await fs.lstat(from.at(name))
  if (stats.isSymbolicLink()) await fs.symlink(await fs.readlink(from.at(name), 'buffer'), to.at(name))
  else if (stats.isDirectory()) {
    await fs.mkdir(to.at(name))
    await from.within(name, (source) =>
      to.within(name, async (copy) => {
        for (const each of await source.names()) await copyPlainly(source, each, copy, options)
      }),
    )
  } else {
    stats = await from.hold(name, async (file) => {
      if (!file.stats.isFile()) throw new MusterError('failed', `Copying ${join(from.path, name)} needs GNU tar.`)
      await fs.copyFile(file.address, to.at(name))
      return file.stats
    })
  }
  await to.setOwnership(name, process.geteuid?.() === 0 ? stats : { mode: stats.mode })
  await fs.lutimes(to.at(name), stats.atime, stats.mtime)
}
