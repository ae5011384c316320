import { readFileSync, statSync } from 'node:fs'
import { messageOf } from '../../base/errors.ts'
import type { Log } from '../../base/log.ts'
import type { Settings } from '../../config/settings.ts'
import { fileText } from '../../os/file-text.ts'
import { asGlobAndRegex } from '../../value/python-regex.ts'
import { enrolmentOptions } from './options.ts'

/** Salt's `autoreject_file`, `autosign_file` and `auto_accept`, in that order. The files are read at each use. */
export function keyPolicy(settings: Settings, log: Log, id: string): 'accept' | 'reject' | null {
  const lists = (file: string | null): boolean | undefined => {
    try {
      return file !== null && patternsOf(file).some((pattern) => matches(pattern, id))
    } catch (error) {
      log.error({ file, cause: messageOf(error) }, 'cannot use a list of ids, so the key waits for an operator')
      return undefined
    }
  }
  const { autoAccept, autosignFile, autorejectFile } = enrolmentOptions.of(settings)
  const rejected = lists(autorejectFile)
  if (rejected !== false) return rejected ? 'reject' : null
  return autoAccept || lists(autosignFile) ? 'accept' : null
}

export function patternsOf(file: string): string[] {
  const stats = statSync(file, { throwIfNoEntry: false })
  if (!stats) return []
  if (process.platform !== 'win32' && stats.mode & 0o002) throw new Error('anyone may write to it')
  const lines = fileText(readFileSync(file), file)
    .split('\n')
    .map((line) => line.trim())
  return lines.filter((line) => line !== '' && !line.startsWith('#'))
}

/** A line is an id, a glob or a regular expression, and must match the whole id. */
function matches(pattern: string, id: string): boolean {
  return asGlobAndRegex(pattern).some((each) => each.test(id))
}
