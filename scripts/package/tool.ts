import { spawnSync } from 'node:child_process'
import { codeOf, MusterError, messageOf } from '../../src/base/errors.ts'

/** Runs a program, and gives its output. */
export function runTool(program: string, args: string[]): string {
  const env = { ...process.env, LC_ALL: 'C' }
  const { status, stdout, stderr, error } = spawnSync(program, args, { encoding: 'utf8', env, maxBuffer: 2 ** 26 })
  if (status === 0) return stdout
  if (codeOf(error) === 'ENOENT') throw new MusterError('failed', `there is no ${program}. See docs/install.md.`)
  throw new MusterError('failed', `${program} failed: ${error ? messageOf(error) : stderr.trim()}`)
}
