import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, readFileSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { masterless, writeFiles } from '../../test/states/masterless.ts'
import { testbed } from '../../test/support/testbed.ts'
import { repository } from './repository.ts'

const SECRET = `hunter2 $(a) "'%s\\`

/** Puts scripts ahead of the real programs. Git writes the arguments of all that it runs to `trace`. */
function watched(programs: Record<string, string> = {}) {
  const bed = testbed()
  const repo = repository(bed.file('repo'))
  repo.commit({ file: 'served' })
  writeFiles(bed.file('bin'), programs)
  for (const name of Object.keys(programs)) chmodSync(bed.file(`bin/${name}`), 0o755)
  vi.stubEnv('PATH', `${bed.file('bin')}:${process.env.PATH}`)
  vi.stubEnv('GIT_TRACE', bed.file('trace'))
  vi.stubEnv('no_proxy', '127.0.0.1')
  onTestFinished(() => void vi.unstubAllEnvs())
  return { bed, repo, trace: () => readFileSync(bed.file('trace'), 'utf8') }
}

async function read(remote: unknown) {
  const host = masterless({}, { fileserver_backend: ['git'], gitfs_remotes: [remote], gitfs_insecure_auth: true })
  const { value } = await host.run('cp.get_file_str', 'salt://file')
  expect([value, ...host.logged].join()).not.toContain('hunter2')
  return value
}

test('a password reaches the server, and no argument, log or error', async () => {
  const { repo, trace } = watched()
  repo.git('update-server-info')
  const server = createServer(async ({ url = '', headers }, response) => {
    if (headers.authorization !== `Basic ${btoa(`me:${SECRET}`)}`)
      return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end()
    const body = await readFile(join(repo.dir, '.git', url.replace(/\?.*/, ''))).catch(() => null)
    response.writeHead(body ? 200 : 404).end(body)
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  const address = `127.0.0.1:${Object(server.address()).port}/`

  expect(await read({ [`http://${address}`]: [{ user: 'me' }, { password: SECRET }] })).toBe('served')
  expect(await read(`http://me:${encodeURIComponent(SECRET)}@${address}`)).toBe('served')
  expect(await read(`http://me:hunter2@${address}`)).toContain('Authentication failed')
  expect(trace()).toContain('remote-http')
  expect(trace()).not.toContain('hunter2')
})

test('ssh gets the key, and can unlock it with the passphrase', async () => {
  // In place of a server: OpenSSH's own code must open the key, and the command then runs here.
  const ssh =
    '#!/bin/sh\nssh-keygen -y -f "$2" >/dev/null </dev/null || exit 255\nfor last; do :; done\nexec sh -c "$last"\n'
  const { bed, repo, trace } = watched({ ssh })
  const privkey = bed.file('a $key')
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', SECRET, '-f', privkey])
  const remote = (passphrase: string) => ({ [`git@127.0.0.1:${repo.dir}`]: [{ privkey }, { passphrase }] })
  expect(await read(remote(SECRET))).toBe('served')
  expect(await read(remote('hunter2'))).toContain('incorrect passphrase')
  expect(trace()).not.toContain('hunter2')
})
