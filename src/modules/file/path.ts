import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { isAbsolute, resolve } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { param } from '../../functions/params.ts'

/** The agent's working directory means nothing to an operator, so a relative path is a mistake. */
export const absolutePath = () =>
  param('an absolute path', true, (value) => {
    const path = typeof value === 'string' ? value.replace(/^~(?=\/|$)/, () => homedir()) : ''
    return isAbsolute(path) ? path : undefined
  })

/**
 * The path without `.`, `..` or a last slash, with which the system would follow a link. Throws if a `..` comes after a
 * link: the system then goes up from the link's target, so cancelling the two would give another file.
 */
export function plainPath(path: string): string {
  const head = path.includes('..') && /^.*\/\.\.(?=\/|$)/s.exec(path)?.[0]
  if (head && existsSync(head)) {
    const [meant, cancelled] = [realpathSync.native(head), resolve(head)]
    if (!existsSync(cancelled) || realpathSync.native(cancelled) !== meant)
      throw new MusterError('usage', `${path} goes up from a link. Write ${meant}${path.slice(head.length)} instead.`)
  }
  return resolve(path)
}
