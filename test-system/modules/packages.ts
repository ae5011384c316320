// What the tests of apt and dnf share.
import { execSync } from 'node:child_process'
import { existsSync, mkdtempSync } from 'node:fs'
import { expect } from 'vitest'
import { brief, masterless } from '../../test/states/masterless.ts'

if (!existsSync('/run/throw-away-root'))
  throw new Error('These tests change their host. Start them with test-system/modules/run.')

export const sh = (command: string) => execSync(command, { encoding: 'utf8', stdio: 'pipe' })

/** Applies one state at a time. `args` is what stands between its brackets. */
export function packageHost(grains: Record<string, string> = {}) {
  const host = masterless({}, { grains })
  const sls = (fun: string, args: string) => `it: {${fun}: [${args}]}`
  return {
    ...host,
    /** It would change, then changes, and then does not. */
    converges: async (fun: string, args: string) =>
      expect(await host.thrice(sls(fun, args))).toEqual(['it?', 'it*', 'it']),
    async holds(fun: string, args: string) {
      const results = await host.applyText(sls(fun, args))
      expect(brief(results), results[0]?.comment).toBe('it')
    },
    async fails(fun: string, args: string, cause: string) {
      expect(await host.applyText(sls(fun, args))).toMatchObject([
        { result: false, comment: expect.stringContaining(cause) },
      ])
    },
  }
}

/** A new key in a keyring of its own, with its public half in `armoured` and `binary`. */
export function signingKey(name: string) {
  const home = mkdtempSync('/tmp/gnupg-')
  const gpg = `gpg --homedir ${home} --batch --yes`
  sh(`${gpg} --passphrase '' --quick-generate-key ${name} rsa2048 sign never`)
  const [armoured, binary] = [`/tmp/${name}.asc`, `/tmp/${name}.gpg`]
  sh(`${gpg} --armor --export > ${armoured} && ${gpg} --export > ${binary}`)
  const fingerprint = /^fpr:+(\w+)/m.exec(sh(`${gpg} --with-colons --list-keys`))?.[1] ?? ''
  return { name, home, gpg, armoured, binary, fingerprint }
}

export type SigningKey = ReturnType<typeof signingKey>
