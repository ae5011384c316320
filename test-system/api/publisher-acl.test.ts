// The command line as users that every Debian has, with no rights but those that publisher_acl gives.
import { chmodSync, cpSync } from 'node:fs'
import path from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import { MUSTER_BIN, type ProcessHost } from '../../scripts/simnet/process-host.ts'
import { run } from './programs.ts'

const fleet = new ProcessFleet()
const [node, dist] = [path.join(fleet.root, 'node'), path.join(fleet.root, 'dist')]
let master: ProcessHost

beforeAll(async () => {
  // The checkout and Node.js may lie where only root can read.
  chmodSync(fleet.root, 0o755)
  cpSync(process.execPath, node)
  cpSync(path.dirname(MUSTER_BIN), dist, { recursive: true })
  master = await fleet.master('master', {
    timeout: 60,
    publisher_acl: { nobody: [{ 'web*': ['test.*', 'cmd.*'] }], 'daemon%': ['test.ping', '@jobs'], bin: ['.*'] },
    publisher_acl_blacklist: { users: ['bin'], modules: ['cmd.*'] },
  })
  chmodSync(path.join(master.dir, 'muster.yaml'), 0o600)
  const token = await master.token()
  for (const id of ['web1', 'db1']) fleet.minion(id, [master.address], token)
  await master.answering(2)
})
afterAll(() => fleet.destroy())

function asUser(user: string, words: string[], env = {}) {
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(run('id', [flag, user]).stdout))
  return run(node, words, { uid, gid, cwd: '/', env })
}

const muster = (user: string, ...words: string[]) =>
  asUser(user, [path.join(dist, 'muster.js'), '-c', master.dir, ...words], { SUDO_USER: 'root', USER: 'root' })

test('a user runs what the rules give, under their own name whatever they claim', async () => {
  const { status, stdout } = muster('nobody', 'web*', 'test.echo', 'hi', '--out=jsonl')
  const line = JSON.parse(stdout)
  expect([status, line.id, line.return]).toEqual([0, 'web1', 'hi'])
  expect(await master.json('run', 'jobs.list_job', line.jid)).toMatchObject({ User: 'nobody' })
  expect(muster('nobody', 'job', 'show', line.jid).status).toBe(0)
  expect(muster('daemon', 'job', 'show', line.jid).stderr).toContain('that daemon may see')
  expect(muster('daemon', '*', 'test.ping').status).toBe(0)
})

test.each([
  ['nobody', '* test.ping', 'nobody may not run test.ping on'],
  ['nobody', 'web1 cmd.run id', 'publisher_acl_blacklist forbids it'],
  ['nobody', 'key -L', 'may not run the wheel function'],
  ['nobody', 'key token', "only for the agent's own user"],
  ['nobody', 'user list', "only for the agent's own user"],
  ['bin', 'web1 test.ping', 'bin may do nothing here'],
  ['sys', 'status', 'sys may do nothing here'],
])('%s is refused: muster %s', (user, line, cause) => {
  expect(muster(user, ...line.split(' '))).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) })
})

test.each([
  ['no folder', ''],
  ["a link to a folder of root's", `fs.symlinkSync(${JSON.stringify(path.join(fleet.root, '0-master/data'))}, proof)`],
])('a client that shows %s is not served', (_, showing) => {
  const guests = path.join(master.dir, 'guests')
  // The request is {type: 'status'}, as a frame of CBOR.
  const client = `
    const socket = net.connect('${guests}/control.sock').once('data', (challenge) => {
      const proof = '${guests}/proofs/' + challenge.subarray(-32)
      ${showing}
      socket.write(Buffer.from('\\0\\0\\0\\x0d\\xa1dtypefstatus', 'latin1'))
      socket.pipe(process.stdout)
    })`
  expect(asUser('nobody', ['-e', client]).stdout).toContain('did not show which user runs it')
})
