// Checks a password by running the operator's own program, which may ask PAM or LDAP.
import { execFile } from 'node:child_process'
import { limits } from '../../../base/limits.ts'
import type { Log } from '../../../base/log.ts'

/** The user's groups, or null if the program does not say yes. */
export function checkByCommand(command: string[], user: string, password: string, log: Log): Promise<string[] | null> {
  // A program that reads one line would check only the start of a password with a line break or NUL in it.
  if (/[\0\r\n]/.test(password)) return Promise.resolve(null)
  const [program = '', ...words] = command
  return new Promise((resolve) => {
    const options = { timeout: limits.passwordCommandMaxMs, killSignal: 'SIGKILL' } as const
    const child = execFile(program, [...words, user], options, (error, stdout) => {
      if (!error) return resolve(stdout.split('\n').flatMap((line) => line.trim() || []))
      if (typeof error.code !== 'number')
        log.error({ program, cause: error.code ?? error.signal }, 'the password command did not run to its end')
      resolve(null)
    })
    // The program may exit without reading its input, so a broken pipe is no error.
    child.stdin?.on('error', () => {}).end(`${password}\n`)
  })
}
