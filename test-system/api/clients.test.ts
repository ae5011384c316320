// Programs that are not muster's, against a master that serves TLS.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import { MUSTER_BIN, type ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { run } from './programs.ts'

const fleet = new ProcessFleet()
const [certificate, key] = [path.join(fleet.root, 'api.crt'), path.join(fleet.root, 'api.key')]
let master: ProcessHost
let url = ''

function makeCertificate() {
  const subject = ['-subj', '/CN=muster', '-addext', 'subjectAltName=IP:127.0.0.1']
  run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-out', certificate, '-keyout', key])
}

beforeAll(async () => {
  makeCertificate()
  const api = await freeAddress()
  url = `https://${api}`
  master = await fleet.listener('master', ['--master', '--api', api, '--api-cert', certificate, '--api-key', key], {
    timeout: 60,
    external_auth: { pam: { alice: ['test.*', 'cmd.run$', '@runner'] } },
  })
  const token = await master.token()
  fleet.minion('web1', [master.address], token, { grains: { role: 'web' } })
  fleet.minion('db1', [master.address], token, { grains: { role: 'db' } })
  await master.answering(2)
  const words = [MUSTER_BIN, '-c', master.dir, 'user', 'add', 'alice', '--password-stdin']
  expect(run(process.execPath, words, { input: 'secret\n' }).stdout).toBe('user alice is added.\n')
})
afterAll(() => fleet.destroy())

function pepper(words: string[], password = 'secret') {
  const login = { SALTAPI_URL: url, SALTAPI_USER: 'alice', SALTAPI_PASS: password, SALTAPI_EAUTH: 'pam' }
  return run('salt-pepper', words, {
    env: { PATH: process.env.PATH, HOME: fleet.root, SSL_CERT_FILE: certificate, ...login },
  })
}

const returned = (...words: string[]) => JSON.parse(pepper(words).stdout).return

test('pepper runs a job, a job by grain, a batch and a runner', () => {
  expect(returned('*', 'test.ping')).toEqual([{ web1: true, db1: true }])
  expect(returned('-G', 'role:web', 'cmd.run', 'pwd', 'cwd=/')).toEqual([{ web1: '/' }])
  expect(returned('--batch=1', '*', 'test.ping')).toEqual([{ db1: true }, { web1: true }])
  expect(returned('--client=runner', 'manage.up')).toEqual([['db1', 'web1']])
  expect(returned('--client=runner', 'manage.up', 'tgt=db*')).toEqual([['db1']])
  expect(returned('--run-uri', 'web1', 'test.ping')).toEqual([{ web1: true }])
})

test('pepper --fail-if-incomplete fails only where a target has not returned', () => {
  const complete = pepper(['--fail-if-incomplete', '*', 'test.ping'])
  expect(complete).toMatchObject({ status: 0, stdout: expect.stringContaining('{web1: True}') })
  const incomplete = pepper(['--fail-if-incomplete', '--timeout=2', '-L', 'web1,ghost', 'test.ping'])
  expect(incomplete).toMatchObject({ status: 1, stdout: expect.stringContaining("'ghost'") })
})

test('pepper is refused a wrong password, and a function outside the rules', () => {
  for (const refused of [pepper(['*', 'test.ping'], 'wrong'), pepper(['*', 'cmd.run_all', 'true'])])
    expect(refused).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining('Authentication denied') })
  expect(master.log()).not.toContain('secret')
})

test('a TypeScript program uses the client from the packed package, with none of its dependencies', async () => {
  const app = path.join(fleet.root, 'app')
  const installed = path.join(app, 'node_modules/muster')
  mkdirSync(installed, { recursive: true })
  run('npm', ['pack', '--ignore-scripts', '--pack-destination', app])
  const tarball = readdirSync(app).find((name) => name.endsWith('.tgz')) ?? ''
  run('tar', ['-xzf', path.join(app, tarball), '-C', installed, '--strip-components=1'])
  const token = (await master.run('user', 'token', 'alice')).stdout.trim()
  const ways = [{ url, token, ca: run('cat', [certificate]).stdout }, { configDir: master.dir }]
  writeFileSync(
    path.join(app, 'main.mts'),
    `import { connect } from 'muster'
    for (const way of ${JSON.stringify(ways)})
      for await (const target of await connect(way).submit<string>({ tgt: 'web1', fun: 'test.echo', arg: ['hi'] }))
        if (target.outcome === 'ok') console.log(target.id, target.return.toUpperCase())`,
  )
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2022', 'main.mts']
  expect(run(path.resolve('node_modules/.bin/tsc'), flags, { cwd: app })).toMatchObject({ status: 0, stdout: '' })
  expect(run(process.execPath, ['main.mjs'], { cwd: app })).toMatchObject({ stdout: 'web1 HI\nweb1 HI\n', stderr: '' })
})

test('a renewed certificate is served with no restart', async () => {
  makeCertificate()
  await until('pepper to trust it', () => pepper(['web1', 'test.ping']).status === 0)
})
