// `npm run sample-stores`: adds this release's data directories to those that test/e2e/stored.test.ts opens.
import * as fs from 'node:fs'
import path from 'node:path'
import * as v from 'valibot'
import { VERSION } from '../src/base/version.ts'
import { ProcessFleet } from './simnet/process-fleet.ts'
import type { ProcessHost } from './simnet/process-host.ts'
import { until } from './simnet/until.ts'

const TARGET = path.resolve('test/fixtures/stored', VERSION)
/** LevelDB's own log names the directory that it was made in. */
const LEFT_OUT = /^(LOCK|LOG|LOG\.old|control\.sock|agent\.pid)$/

async function must(host: ProcessHost, ...words: string[]): Promise<void> {
  const { status, stderr } = await host.run(...words)
  if (status !== 0) throw new Error(`muster ${words.join(' ')}: ${stderr}`)
}

/** Leaves something in each kind of table, finished and unfinished. */
async function fill(fleet: ProcessFleet): Promise<{ hosts: Record<string, ProcessHost>; jids: object }> {
  const master = await fleet.master()
  const relay = await fleet.relay(master, 'east-1', 'east')
  // A sample tells nothing of the machine that made it.
  const own = v.parse(v.object({ local: v.array(v.string()) }), await master.json('call', '--local', 'grains.ls')).local
  const grains = { ...Object.fromEntries(own.map((name) => [name, 'sample'])), id: 'web1', tier: 'gold' }
  const minion = fleet.minion('web1', [relay.address], await master.token(), { grains })
  const stranger = fleet.minion('stranger', [master.address], null)
  await master.answering(1)
  await until('a pending key', async () => (await master.run('key', '-L')).stdout.includes('stranger'))
  await stranger.stop()
  await must(master, 'user', 'add', 'operator', '--no-password')
  await must(master, 'web1', 'mine.send', 'greeting', 'mine_function=test.echo', 'hello')
  await must(master, 'web1', 'schedule.add', 'yearly', 'function=test.ping', 'days=365')
  await must(master, 'web1', 'event.send', 'app/before')
  const values = (await master.lines('web1', 'test.arg', '{b: 1.0, a: 9007199254740993}')).web1?.jid
  const failed = (await master.lines('web1', 'cmd.run', 'echo no; exit 3')).web1?.jid
  await must(master, 'backup', path.join(fleet.root, 'master.backup'))

  // The minion finishes this job, and sends an event, while its master is away.
  const gate = path.join(fleet.root, 'gate')
  const untaken = await master.submit('web1', 'cmd.run', `until [ -e ${gate} ]; do sleep 0.1; done; echo kept`)
  await until('the job to run', async () => (await master.lines('job', 'show', untaken)).web1?.outcome === 'running')
  await master.stop()
  fs.writeFileSync(gate, '')
  await until('the job to end', async () => (await minion.lines('job', 'show', untaken)).web1?.outcome === 'ok')
  await must(minion, 'call', 'event.send', 'app/waiting')
  await Promise.all([minion.stop(), relay.stop()])

  await master.start().ready()
  const held = await master.submit('--deliver-within', '1d', 'web1', 'test.echo', 'held')
  await master.stop()
  return { hosts: { master, relay, minion }, jids: { values, failed, untaken, held } }
}

if (fs.existsSync(TARGET)) throw new Error(`${TARGET} is there. A released sample must never change.`)
const fleet = new ProcessFleet()
try {
  const { hosts, jids } = await fill(fleet)
  for (const [role, { dir }] of Object.entries(hosts)) {
    const filter = (file: string): boolean => !LEFT_OUT.test(path.basename(file))
    fs.cpSync(path.join(dir, 'data'), path.join(TARGET, role), { recursive: true, filter })
  }
  fs.copyFileSync(path.join(fleet.root, 'master.backup'), path.join(TARGET, 'master.backup'))
  fs.writeFileSync(path.join(TARGET, 'jids.json'), `${JSON.stringify(jids, null, 2)}\n`)
} finally {
  await fleet.destroy()
}
