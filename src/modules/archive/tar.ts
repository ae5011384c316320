// Lists tar files, by the host's own tar.
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { decodeRaw } from '../../os/files/raw-bytes.ts'
import type { Supervisor } from '../../os/processes/process.ts'
import { lines, runTool } from '../../os/processes/program.ts'
import type { Kind } from './members.ts'

const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

/** The bytes of a name that tar wrote with C's escapes. */
export function unescaped(name: string): Buffer {
  const bytes = name.replace(/\\(?:([0-7]{3})|(.))/g, (_, octal?: string, letter = '') =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter),
  )
  return Buffer.from(bytes, 'latin1')
}

/** The entries that extracting with these options would create, under their final names. Needs GNU tar. */
export async function tarEntries(
  file: string,
  options: string[],
  job: Supervisor,
): Promise<{ name: string; kind: Kind }[]> {
  // The listing goes to a file, since that of a large archive exceeds the limit on a command's output.
  const directory = await mkdtemp(join(tmpdir(), 'muster-'))
  try {
    const index = join(directory, 'index')
    const style = ['--numeric-owner', '--quoting-style=c', '--show-transformed-names', `--index-file=${index}`]
    await runTool(['tar', '-tv', '--force-local', '-f', file, ...options, ...style], job)
    return lines(await readFile(index, 'latin1')).flatMap((line) => {
      const [, type, name] = /^([^V])[^"]*"((?:[^"\\]|\\.)*)"/.exec(line) ?? []
      if (name === undefined) return []
      return { name: decodeRaw(unescaped(name)), kind: type === 'd' ? 'directory' : type === 'l' ? 'link' : 'file' }
    })
  } finally {
    await rm(directory, { recursive: true, force: true })
  }
}
