import { cpSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { MUSTER_BIN, type ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import type { World } from '../../src/net/world.ts'
import { cable } from '../support/cable.ts'
import { outcomes, type Testbed, testbed } from '../support/testbed.ts'

const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 120_000, interval: 250 })
const dataOf = (host: ProcessHost) => join(host.dir, 'data')
const warningsOf = async (host: ProcessHost) => (await host.status()).warnings.join('\n')

function copyLive(host: ProcessHost, to: string) {
  host.signal('SIGSTOP')
  cpSync(dataOf(host), to, { recursive: true, filter: (file) => !file.endsWith('.sock') })
  host.signal('SIGCONT')
}

async function rollBack(host: ProcessHost, from: string) {
  await host.kill()
  rmSync(dataOf(host), { recursive: true })
  cpSync(from, dataOf(host), { recursive: true })
  await host.start().ready()
}

test('a minion that was killed refuses what it missed, and one that was rolled back repeats and denies nothing', async () => {
  const bed = testbed()
  const master = await bed.master()
  const minion = bed.minion('web1', [master.address], await master.token())
  const shown = async (jid: string) => (await master.lines('job', 'show', jid)).web1
  await master.answering(1)

  minion.signal('SIGSTOP')
  const missed = await master.submit('-t', '1', 'web1', 'cmd.run', `echo missed >> ${bed.file('ran')}`)
  await eventually(() => shown(missed)).toMatchObject({ outcome: 'lost' })
  await minion.kill()
  minion.start()
  await eventually(() => shown(missed)).toMatchObject({ outcome: 'refused' })

  copyLive(minion, bed.file('snapshot'))
  const step = (name: string) => `echo ${name} >> ${bed.file('ran')}; ${bed.gate('never')}`
  const timely = await master.submit('-t', '10m', 'web1', 'cmd.run', step('timely'))
  const late = await master.submit('web1', 'cmd.run', step('late'))
  await until('both to run', () => bed.appended('ran').length === 2)
  await rollBack(minion, bed.file('snapshot'))
  const unknown = { outcome: 'lost', reason: expect.stringMatching(/rolled back.*may have run/) }
  await eventually(() => shown(timely)).toMatchObject(unknown)
  await eventually(() => shown(late)).toMatchObject(unknown)
  expect(outcomes(await master.lines('-t', '1m', 'web1', 'cmd.run', 'true'))).toEqual({ web1: 'ok' })
  expect(bed.appended('ran').sort()).toEqual(['late', 'timely'])
})

test('a copy that is laid over the later files of a minion, or of a master, repeats no job', async () => {
  const bed = testbed()
  const master = await bed.master()
  const minion = bed.minion('web1', [master.address], await master.token())
  const shown = async (jid: string) => (await master.lines('job', 'show', jid)).web1
  // The restart leaves a log that the copy does not replace, and that says nothing of the job.
  const layOver = async (host: ProcessHost) => {
    await host.stop()
    await host.start().ready()
    await host.stop()
    cpSync(bed.file(host.id), dataOf(host), { recursive: true })
    await host.start().ready()
  }
  const step = (name: string) => `echo ${name} >> ${bed.file('ran')}; ${bed.gate(name)}`
  await master.answering(1)

  copyLive(minion, bed.file(minion.id))
  const first = await master.submit('-t', '10m', 'web1', 'cmd.run', step('first'))
  await until('the first job to run', () => bed.appended('ran').length === 1)
  await master.stop()
  bed.open('first')
  await layOver(minion)
  await master.start().ready()
  await eventually(() => shown(first)).toMatchObject({ outcome: 'lost', reason: expect.stringMatching(/rolled back/) })

  await master.answering(1)
  const second = await master.submit('-t', '10m', 'web1', 'cmd.run', step('second'))
  await until('the second job to run', () => bed.appended('ran').length === 2)
  copyLive(master, bed.file(master.id))
  bed.open('second')
  expect(outcomes(await master.lines('job', 'watch', second))).toEqual({ web1: 'ok' })
  // A result is shown before it is acknowledged, and one that the minion still held would rightly replace `lost`.
  await eventually(async () => (await minion.run('why')).stdout).toMatch(/^(?!.*not yet acknowledged).*cmd\.run: ok/s)
  await layOver(master)
  await master.answering(1)
  expect(await warningsOf(master)).toMatch(/this master was rolled back: its store is a copy/)
  expect(await shown(second)).toMatchObject({ outcome: 'lost' })
  expect(bed.appended('ran')).toEqual(['first', 'second'])
})

/** A minion that can be stopped in time, as a snapshot with memory is. It hears nothing meanwhile. */
async function suspendable(bed: Testbed, master: ProcessHost) {
  const pause = { sinceMs: Number.POSITIVE_INFINITY, lostMs: 0 }
  const ends: (() => void)[] = []
  const adapt = ({ clock, network, ...world }: World): World => ({
    ...world,
    clock: {
      now: () => Math.min(clock.now(), pause.sinceMs) - pause.lostMs,
      wall: () => clock.wall(),
      after: (delayMs, action) => clock.after(delayMs, action),
    },
    network: {
      listen: (...asked) => network.listen(...asked),
      async dial(...asked) {
        const wire = await network.dial(...asked)
        const send = wire.send.bind(wire)
        const listen = wire.listen.bind(wire)
        let isLive = true
        const isAwake = () => isLive && pause.sinceMs === Number.POSITIVE_INFINITY
        return Object.assign(wire, {
          send: (message) => isAwake() && send(message),
          listen(ear) {
            ends.push(() => {
              isLive = false
              ear.closed('was reset')
            })
            listen({ ...ear, message: (message) => isAwake() && ear.message(message) })
          },
        })
      },
    },
    gossip: { follow() {}, publish() {}, receive() {} },
  })
  await bed.minions(['web1'], [master.address], await master.token(), { adapt })
  await master.answering(1)
  return {
    suspend() {
      pause.sinceMs = performance.now()
    },
    async resume() {
      await until('time to be lost', () => performance.now() - pause.sinceMs > 3000)
      Object.assign(pause, { sinceMs: Number.POSITIVE_INFINITY, lostMs: performance.now() - pause.sinceMs })
      for (const end of ends.splice(0)) end()
    },
  }
}

test('a minion whose clock stood still may be a snapshot with memory, and starts no job that was out meanwhile', async () => {
  const bed = testbed()
  const master = await bed.master()
  const minion = await suspendable(bed, master)
  minion.suspend()
  const jid = await master.submit('-t', '10m', 'web1', 'cmd.run', `echo run >> ${bed.file('ran')}`)
  await minion.resume()
  await eventually(async () => (await master.lines('job', 'show', jid)).web1.reason).toMatch(
    /rolled back.*may have run/,
  )
  await master.answering(1)
  expect(bed.appended('ran')).toEqual([])
})

test('such a minion does not say of a cancelled job that it never started', async () => {
  const bed = testbed()
  const master = await bed.master()
  const minion = await suspendable(bed, master)
  minion.suspend()
  const jid = await master.submit('-t', '10m', 'web1', 'cmd.run', 'true')
  await master.run('job', 'cancel', jid)
  await minion.resume()
  await eventually(async () => (await master.lines('job', 'show', jid)).web1).toMatchObject({
    outcome: 'lost',
    reason: expect.stringMatching(/rolled back.*may have run/),
  })
})

test('a master that restarts with its clock set back hides no such snapshot, and its new jobs run', async () => {
  const bed = testbed()
  const master = await bed.master()
  const minion = await suspendable(bed, master)
  const submit = (name: string) => master.submit('-t', '10m', 'web1', 'cmd.run', `echo ${name} >> ${bed.file('ran')}`)
  minion.suspend()
  const before = await submit('before')
  await master.kill()
  writeFileSync(bed.file('set-back.cjs'), 'const { now } = Date; Date.now = () => now() - 3_600_000')
  master.entry = ['--require', bed.file('set-back.cjs'), MUSTER_BIN]
  await master.start().ready()
  const after = await submit('after')
  await minion.resume()

  expect(outcomes(await master.lines('job', 'watch', after))).toEqual({ web1: 'ok' })
  await eventually(async () => (await master.lines('job', 'show', before)).web1.reason).toMatch(/may have run/)
  expect(bed.appended('ran')).toEqual(['after'])
})

test('of two hosts with one key on different masters, the first gets the jobs, and both are named', async () => {
  const bed = testbed()
  const first = await bed.master('m1')
  const token = await first.token('--role', 'master')
  const second = await bed.listener('m2', ['--master', '--join', first.address, '--token', token])
  const original = bed.minion('web1', [first.address], await first.token())
  await Promise.all([first.answering(1), second.answering(1)])
  const busy = await first.submit('web1', 'cmd.run', `echo busy >> ${bed.file('ran')}; ${bed.gate('done')}`)
  await until('the job to run', () => bed.appended('ran').length === 1)
  const copy = bed.host('web1', ['--join', second.address])
  copyLive(original, dataOf(copy))
  await copy.start().ready()

  for (const master of [first, second]) await eventually(() => warningsOf(master)).toMatch(/web1 is a clone: agents at/)
  await eventually(() => warningsOf(copy)).toMatch(/is a clone.*gives its jobs to that one/)
  expect((await second.run('why', 'web1')).stdout).toMatch(/path .*m1 > web1\n.*is a clone/s)
  for (const master of [first, second])
    await master.run('-t', '1m', '*', 'cmd.run', `echo ${master.id} >> ${bed.file('ran')}`)
  bed.open('done')
  await eventually(async () => outcomes(await first.lines('job', 'show', busy))).toEqual({ web1: 'ok' })
  expect(bed.appended('ran')).toEqual(['busy', 'm1', 'm2'])
  expect((await original.run('job', 'list')).stdout.match(/cmd\.run/g)).toHaveLength(3)
})

/** A master with the API and a reactor, and no relay: only minions survive it. They never hear that an event was taken. */
async function loneMaster(bed: Testbed) {
  const reaction = `note: {local.cmd.run: [tgt: a, arg: ['echo {{ tag }} >> ${bed.file('reacted')}']]}`
  writeFileSync(bed.file('react.sls'), reaction)
  const api = await freeAddress()
  const master = await bed.master('master', {
    api,
    external_auth: { auto: { alice: ['@runner'], bob: ['.*'] } },
    reactor: [{ 'app/*': [bed.file('react.sls')] }],
  })
  const adapt = ({ disk, ...world }: World): World => ({
    ...world,
    disk: {
      getMany: (keys) => disk.getMany(keys),
      scan: (range) => disk.scan(range),
      write: (writes, sync) =>
        disk.write(
          writes.filter(({ key, value }) => value || !key.startsWith('event-outbox/')),
          sync,
        ),
    },
  })
  const enrolment = await master.token()
  await bed.minions(['a', 'b', 'gone'], [master.address], enrolment, { adapt })
  await Promise.all(['alice', 'bob'].map((name) => master.run('user', 'add', name, '--no-password')))
  const token = (await master.run('user', 'token', 'alice')).stdout.trim()
  const tokenStatus = async () => (await fetch(`http://${api}/jobs`, { headers: { 'X-Auth-Token': token } })).status
  expect(await tokenStatus()).toBe(200)
  await master.answering(3)
  return { master, tokenStatus }
}

test.for(['rolled back', 'restored'])(
  'a master that was %s repeats no job or reaction, and learns from minions what it had revoked',
  async (how) => {
    const bed = testbed()
    const { master, tokenStatus } = await loneMaster(bed)
    const step = `echo run >> ${bed.file('ran')}; ${bed.gate('go')}`
    const rollout = await master.submit('-t', '10m', '-b', '1', '-L', 'a,b', 'cmd.run', step)
    await until('a to run', () => bed.appended('ran').length === 1)
    if (how === 'restored') expect(await master.run('backup', bed.file('snapshot'))).toMatchObject({ status: 0 })
    else copyLive(master, bed.file('snapshot'))

    bed.open('go')
    expect(outcomes(await master.lines('job', 'watch', rollout))).toEqual({ a: 'ok', b: 'ok' })
    await until('b to hold its result no longer', () => bed.crowd.agents.get('b')?.node.minion?.outbox.size === 0)
    await master.run('key', '-y', '-d', 'gone')
    await bed.crowd.agents.get('gone')?.stop()
    await master.run('user', 'delete', 'bob')
    await master.run('-t', '1m', 'b', 'event.send', 'app/before')
    await until('the reaction', () => bed.appended('reacted').length === 1)
    if (how === 'restored') {
      await master.kill()
      rmSync(dataOf(master), { recursive: true })
      expect(await master.run('restore', bed.file('snapshot'))).toMatchObject({ status: 0, stdout: '' })
      await master.start().ready()
    } else {
      await rollBack(master, bed.file('snapshot'))
      await eventually(() => warningsOf(master)).toMatch(/this master was rolled back: [ab] knows/)
    }

    await eventually(async () => (await master.status()).minions).toMatchObject({ up: 2, down: 0 })
    await eventually(async () => (await master.lines('job', 'show', rollout)).b).toMatchObject({
      outcome: 'lost',
      reason: expect.stringMatching(/restored from a backup, or rolled back/),
    })
    await eventually(async () => (await master.run('user', 'list')).stdout.match(/alice|bob/g)).toEqual(['alice'])
    expect(await tokenStatus()).toBe(401)
    expect(await master.json('key', 'token', 'list')).toEqual([])
    await master.run('-t', '1m', 'b', 'event.send', 'app/after')
    await until('the next reaction', () => bed.appended('reacted').includes('app/after'))
    expect(bed.appended('reacted')).toEqual(['app/before', 'app/after'])
    expect(bed.appended('ran')).toHaveLength(2)
  },
)

test('a master that was retired while it was cut off loses its minions, and hears why', async () => {
  const bed = testbed()
  // Neither can be dialled where it says, so the cable is the only way between the two.
  const nowhere = async () => ['--advertise', await freeAddress()]
  const kept = await bed.listener('m1', ['--master', ...(await nowhere())])
  const between = await cable(kept.address)
  const token = await kept.token('--role', 'master')
  const flags = ['--master', '--join', between.address, '--token', token, ...(await nowhere())]
  const retired = await bed.listener('m2', flags)
  const detour = await cable(kept.address)
  detour.cut()
  await bed.minions(['web1'], [retired.address, detour.address], await kept.token())
  await kept.answering(1)

  await retired.stop()
  between.cut()
  await retired.start().ready()
  await retired.answering(1)
  await kept.run('key', '-y', '-d', 'm2')
  detour.heal()
  await kept.answering(1)
  await eventually(async () => (await retired.run('why')).stdout).toMatch(/this master was retired/)
})
