// A master, a relay and 20 minions of one site, all real agents in this process, driven by the real command line.

import { createHash, randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { basename, join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { Crowd } from '../../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../../scripts/simnet/ports.ts'
import { ProcessFleet } from '../../../scripts/simnet/process-fleet.ts'
import { until } from '../../../scripts/simnet/until.ts'
import { parseAddress } from '../../../src/base/address.ts'
import type { Settings } from '../../../src/config/settings.ts'
import { filesOptions } from '../../../src/features/files/options.ts'
import { BOX_EXTRA_BYTES } from '../../../src/fleet/sealing.ts'
import { signTicket } from '../../../src/net/bulk/tickets.ts'
import type { Signed } from '../../../src/protocol/statements.ts'
import { encode } from '../../../src/value/codec.ts'

const MiB = 2 ** 20
const fleet = new ProcessFleet()
const crowd = new Crowd()
const at = (...parts: string[]) => join(fleet.root, ...parts)
/** The command line of an agent of the crowd. */
const cliOf = (id: string) => fleet.host(id, [], { data_dir: at(id) })
const cli = cliOf('master')
const ids = Array.from({ length: 20 }, (_, index) => `web${index}`)
const addresses = { master: '', relay: '' }
const sha256 = (content: unknown) => createHash('sha256').update(String(content)).digest('hex')
const sealedSize = ({ length }) => length + BOX_EXTRA_BYTES * Math.ceil(length / (64 * 1024 - BOX_EXTRA_BYTES))

function agent(id: string) {
  const found = crowd.agents.get(id)
  if (!found) throw new Error(`${id} is not running`)
  return found
}

function put(path: string, content: string | Buffer): string {
  fs.mkdirSync(join(at(path), '..'), { recursive: true })
  fs.writeFileSync(at(path), content)
  return at(path)
}

async function startHub(id: string, joined: string[], token: string | null, settings: Partial<Settings>) {
  const address = await freeAddress()
  const listen = parseAddress(address, 'listen')
  await crowd.start({ root: fleet.root, ids: [id], join: joined, token, settings: { listen, ...settings } })
  return address
}

const one = async (id: string, ...words: string[]) => (await cli.lines(id, ...words))[id]

beforeAll(async () => {
  const fileRoots = new Map([['base', [at('srv')]]])
  addresses.master = await startHub('master', [], null, {
    roles: ['master'],
    fileRoots,
    ...filesOptions.given({ fileRecv: true, fileRecvMaxBytes: MiB }),
  })
  addresses.relay = await startHub('relay', [addresses.master], await cli.token('--role', 'relay'), {
    roles: ['relay'],
    site: 'east',
  })
  await crowd.start({ root: fleet.root, ids, join: [addresses.relay], token: await cli.token() })
  await cli.answering(20)
})

afterAll(async () => {
  await crowd.stop()
  await fleet.destroy()
})

test('a file for 20 minions of a site leaves the master once, and is not fetched again until it changes', async () => {
  const content = randomBytes(200_000)
  put('srv/app.bin', content)
  const sent = () => ['master', 'relay'].map((id) => agent(id).bulk.sentBytes)
  const fetchAll = () => cli.lines('*', 'cp.cache_file', 'salt://app.bin')

  const lines = await fetchAll()
  for (const id of ids) expect(fs.readFileSync(String(lines[id]?.return)).equals(content)).toBe(true)
  await fetchAll()
  expect(sent()).toEqual([sealedSize(content), 20 * sealedSize(content)])

  put('srv/app.bin', 'new')
  expect((await one('web1', 'cp.get_file_str', 'salt://app.bin'))?.return).toBe('new')
})

test('a state run fetches only the sources that changed, and sees one that its own state rewrites', async () => {
  const managed = (name) => `${at('made', name)}: {file.managed: [source: 'salt://three/${name}', makedirs: true]}\n`
  for (const name of 'abc') put(`srv/three/${name}`, `${name} as it was`)
  put('srv/three.sls', [...'abc'].map(managed).join(''))
  const changed = async (sls) => {
    const steps = Object.values((await one('web3', 'state.apply', sls))?.return)
    expect(steps.map(({ result }) => result)).not.toContain(false)
    return steps.filter(({ changes }) => Object.keys(changes).length > 0).map(({ name }) => basename(name))
  }
  expect(await changed('three')).toEqual(['a', 'b', 'c'])
  const before = agent('relay').bulk.sentBytes
  put('srv/three/b', 'new b')
  expect(await changed('three')).toEqual(['b'])
  expect(agent('relay').bulk.sentBytes - before).toBe(sealedSize('new b'))

  put('srv/rewrite.sls', `${managed('a')}${at('srv/three/c')}: {file.managed: [contents: new c]}\n${managed('c')}`)
  expect(await changed('rewrite')).toEqual(['c', 'c'])
  expect(fs.readFileSync(at('made/c'), 'utf8')).toBe('new c\n')
})

test("a damaged copy in a relay's cache is fetched again", async () => {
  put('srv/motd', 'welcome')
  await one('web1', 'cp.get_file_str', 'salt://motd')
  const copies = fs.readdirSync(at('relay/carried/sealed'))
  expect(copies).not.toEqual([])
  for (const name of copies) put(`relay/carried/sealed/${name}`, 'damaged')
  expect((await one('web2', 'cp.get_file_str', 'salt://motd'))?.return).toBe('welcome')
})

test('muster cp copies files and folders with their modes, and accounts for every target', async () => {
  fs.chmodSync(put('out/run.sh', 'echo hi'), 0o750)
  put('out/conf/a/b.conf', 'b')
  const lines = await cli.lines('cp', '-L', 'web1,nobody', at('out/run.sh'), at('out/conf'), at('in'))
  expect(lines.web1?.return).toEqual({ [at('in/run.sh')]: true, [at('in/conf/a/b.conf')]: true })
  expect(lines.nobody?.outcome).toBe('offline')
  expect(fs.readFileSync(at('in/conf/a/b.conf'), 'utf8')).toBe('b')
  expect(fs.statSync(at('in/run.sh')).mode & 0o777).toBe(0o750)
  expect(await cli.run('cp', 'web1', at('absent'), '/x')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/no such file/),
  })
})

test('a minion cannot read by its hash what was sent to another, nor with a ticket that has expired', async () => {
  const { web1 } = await cli.lines('cp', 'web1', put('out/secret', 'secret'), at('in/secret'))
  const content = { hash: sha256('secret'), size: 6 }
  const { node, network, bulk } = agent('web2')
  const { signal } = new AbortController()
  await expect(bulk.files(web1?.jid ?? '', signal).fetchSent(content)).rejects.toThrow(/No master in reach holds/)

  const read = async (ticket: Signed) => {
    const [link] = node.links.all()
    const stream = link && (await network.openBulk(link.wire))
    for await (const chunk of stream?.read(encode({ ticket, path: [] }), false, signal) ?? [])
      return Buffer.from(chunk).toString()
    return ''
  }
  const [own, master, target] = [node, agent('master').node, agent('web1').node]
  const terms = ({ membership }) =>
    ({ reader: membership.key, holder: master.membership.key, content, source: { type: 'sent' } }) as const
  await expect(read(signTicket(own, terms(own)))).rejects.toThrow(/does not allow/)
  await expect(read(signTicket(master, terms(target)))).rejects.toThrow(/does not allow/)
  expect(await read(signTicket(master, terms(own)))).toBe('secret')

  // The relay has the file by now, so it is the one that judges.
  const past = { expiry: { boot: master.boot, atMs: master.clock.now() - 1000 } }
  const earlierBoot = { expiry: { boot: 'another', atMs: master.clock.now() + 60_000 } }
  for (const date of [past, earlierBoot, {}])
    await expect(read(master.membership.sign('ticket', { ...terms(own), ...date }))).rejects.toThrow(/relay.*expired/)
})

test('cp.push files a copy under the minion, within the limit and within its folder', async () => {
  const log = put('out/app.log', 'line')
  expect((await one('web3', 'cp.push', log, 'upload_path=/var/app.log'))?.return).toBe(true)
  expect(fs.readFileSync(at('master/minions/web3/files/var/app.log'), 'utf8')).toBe('line')
  expect((await one('web3', 'cp.push', log, 'upload_path=../../x'))?.reason).toMatch(/leaves its root/)
  expect((await one('web3', 'cp.push', put('out/big', Buffer.alloc(MiB + 1))))?.reason).toMatch(/file_recv_max_size/)
})

const LARGE = 'yes é123456 | head -n 500000'
const LARGE_HASH = sha256('é123456\n'.repeat(500_000).trimEnd())

test('large output comes whole, is shown again by a second master, and then leaves the minion', async () => {
  await startHub('second', [addresses.master], await cli.token('--role', 'master'), { roles: ['master'] })
  const line = await one('web4', '-t', '1', 'cmd.run', LARGE)
  expect([line?.outcome, sha256(line?.return)]).toEqual(['ok', LARGE_HASH])

  const jid = line?.jid ?? ''
  await until('the copy', () => fs.readdirSync(at('second/results', jid)).some((name) => /^[^.].*\d$/.test(name)))
  const second = cliOf('second')
  await until(
    'the same return',
    async () => sha256((await second.lines('job', 'show', jid)).web4?.return) === LARGE_HASH,
  )
  await until('an empty spool', () => fs.readdirSync(at('web4/spool')).length === 0)

  await crowd.agents.get('second')?.stop()
})

test('a result stays on its minion, across a restart, until a master has it on disk', async () => {
  fs.rmSync(at('master/results'), { recursive: true, force: true })
  put('master/results', 'a file where the folder should be')
  const jid = await cli.submit('web5', 'cmd.run_all', `${LARGE}; echo oops >&2`)
  await until('the spool', () => fs.readdirSync(at('web5/spool')).includes(jid))
  await agent('web5').stop()
  expect((await cli.lines('job', 'show', jid)).web5?.outcome).not.toBe('ok')

  fs.rmSync(at('master/results'))
  await crowd.start({ root: fleet.root, ids: ['web5'], join: [addresses.relay], token: null })
  const { stdout, stderr } = Object((await cli.lines('job', 'watch', jid)).web5?.return)
  expect([sha256(stdout), stderr]).toEqual([LARGE_HASH, 'oops'])
})

test("a relay that sends its own results directly still fetches its site's files", async () => {
  const own = { roles: ['relay', 'minion'], site: 'shy', directReturns: true } as const
  const address = await startHub('shy', [addresses.master], await cli.token('--role', 'relay', '--role', 'minion'), own)
  await crowd.start({ root: fleet.root, ids: ['behind'], join: [address], token: await cli.token() })
  await until('its link for results', () =>
    agent('shy')
      .node.links.all()
      .some(({ kind }) => kind === 'parent'),
  )
  await until('behind', async () => (await one('behind', 'test.ping'))?.outcome === 'ok')
  put('srv/for-shy', 'text')
  expect(await one('behind', 'cp.get_file_str', 'salt://for-shy')).toMatchObject({ outcome: 'ok', return: 'text' })
})

test('under direct_returns no relay carries a large result', async () => {
  const settings = { directReturns: true }
  await crowd.start({ root: fleet.root, ids: ['db'], join: [addresses.relay], token: await cli.token(), settings })
  await until('db', async () => (await one('db', 'test.ping'))?.outcome === 'ok')
  const carried = agent('relay').bulk.sentBytes
  expect(sha256((await one('db', 'cmd.run', LARGE))?.return)).toBe(LARGE_HASH)
  expect(agent('relay').bulk.sentBytes).toBe(carried)
})

test('retention deletes large results', async () => {
  const { settings, bulk, master } = agent('master').node
  Object.assign(settings, { retentionMs: 1 })
  await until('the sweep', async () => {
    await master?.retention.sweep()
    return fs.readdirSync(at('master/results')).length === 0
  })
  expect(bulk?.results?.bytes).toBe(0)
})
