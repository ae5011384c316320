// Runs the real git on one bare repository. Credentials reach it by its environment, and never by its arguments.
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import type { GitAccess } from '../config/source-settings.ts'
import { lines, type ToolOptions, tryTool } from '../os/processes/program.ts'

// A shell runs these three scripts. They are constants, and each value is expanded once, inside quotes.
const LOGIN_HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$MUSTER_GIT_USER" "$MUSTER_GIT_PASSWORD"; }; f`
const PASSPHRASE_SCRIPT = `#!/bin/sh\nprintf '%s\\n' "$MUSTER_GIT_PASSPHRASE"\n`
/** Only public keys and known hosts are allowed, since ssh would take the passphrase as its answer to any prompt. */
const SSH_COMMAND =
  'ssh -i "$MUSTER_GIT_KEY" -o IdentitiesOnly=yes -o PreferredAuthentications=publickey -o StrictHostKeyChecking=yes'

export class GitCommand {
  readonly #dir: string
  readonly #access: GitAccess
  readonly #signal: AbortSignal

  constructor(dir: string, access: GitAccess, signal: AbortSignal) {
    this.#dir = dir
    this.#access = access
    this.#signal = signal
  }

  /** Returns the lines of git's output. Throws with git's own message. */
  async run(args: string[], options: ToolOptions = {}): Promise<string[]> {
    const argv = ['git', `--git-dir=${this.#dir}`, '-c', 'gc.autoDetach=false', ...args]
    const job = { signal: this.#signal, spawned() {} }
    const { retcode, stdout, stderr } = await tryTool(argv, job, { timeoutMs: limits.gitCommandMaxMs, ...options })
    if (retcode === 0) return lines(stdout)
    // A server's message may repeat the credentials that it was sent.
    const { login, sshKey } = this.#access
    const secrets = [login?.password || login?.user, sshKey?.passphrase]
    const words = secrets.reduce((text: string, secret) => (secret ? text.replaceAll(secret, '***') : text), stderr)
    throw new MusterError('failed', lines(words).slice(0, 3).join(' ').trim() || `git ended with status ${retcode}`)
  }

  async fetch(refspecs: string[]): Promise<void> {
    const { url, login, sshKey, verifiesTls } = this.#access
    const askpass = join(this.#dir, 'askpass')
    if (sshKey) await writeFile(askpass, PASSPHRASE_SCRIPT, { mode: 0o700 })
    const config = [
      // A transfer that has gone silent is given up, well before the time of the whole command is.
      'http.lowSpeedLimit=1',
      'http.lowSpeedTime=30',
      'gc.auto=0',
      'maintenance.auto=false',
      ...(verifiesTls ? [] : ['http.sslVerify=false']),
      // No other helper gets to store the password, and no other host gets it by a redirect.
      ...(login ? ['credential.helper=', `credential.${new URL(url).origin}.helper=${LOGIN_HELPER}`] : []),
    ]
    const env = {
      GIT_TERMINAL_PROMPT: '0',
      ...(login && { MUSTER_GIT_USER: login.user, MUSTER_GIT_PASSWORD: login.password }),
      ...(sshKey && {
        GIT_SSH_COMMAND: SSH_COMMAND,
        SSH_ASKPASS: askpass,
        SSH_ASKPASS_REQUIRE: 'force',
        MUSTER_GIT_KEY: sshKey.file,
        MUSTER_GIT_PASSPHRASE: sshKey.passphrase,
      }),
    }
    const options = config.flatMap((each) => ['-c', each])
    await this.run([...options, 'fetch', '--quiet', '--prune', '--no-tags', '--', url, ...refspecs], { env })
  }
}
