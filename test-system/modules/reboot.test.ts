import { chmodSync, existsSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { outcomes, testbed } from '../../test/support/testbed.ts'

if (!existsSync('/run/throw-away-root')) throw new Error('run these tests with test-system/modules/run')

test('-b rolls a reboot through a fleet: each host is running while away, and ok only with a new boot id', async () => {
  const bed = testbed()
  const master = await bed.master()
  const token = await master.token()
  writeFileSync(bed.file('shutdown'), `#!/bin/sh\necho $PPID >> ${bed.file('asked')}\n`)
  chmodSync(bed.file('shutdown'), 0o755)
  // Each agent sees a boot id of its own, and a shutdown command that only takes note.
  const boot = (host, bootId) => {
    writeFileSync(bed.file(`${host.id}.boot`), bootId)
    const script = `mount --bind ${bed.file(`${host.id}.boot`)} /proc/sys/kernel/random/boot_id && PATH=${bed.root}:$PATH exec "$@"`
    host.wrapper = ['unshare', '--mount', '--propagation', 'unchanged', 'sh', '-c', script, 'sh']
    return host.start()
  }
  const [a, b] = ['a', 'b'].map((id) => boot(bed.host(id, ['--join', master.address, '--token', token]), 'first'))
  await master.answering(2)

  const jid = await master.submit('-t', '2', '-b', '1', '*', 'system.reboot', 'wait=True')
  await until('a to be told', () => bed.appended('asked').length === 1)
  expect(await a.stop()).toBe(0)
  await until(
    'a to be down for longer than the deadline',
    async () => (await master.lines('-t', '2', 'a', 'test.ping')).a.outcome === 'offline',
  )
  await master.run('-t', '2', 'b', 'test.sleep', '1')
  expect(await master.lines('job', 'show', jid)).toMatchObject({
    a: { outcome: 'running', reason: expect.stringContaining('restart') },
    b: { outcome: 'queued' },
  })

  boot(a, 'second')
  await until('b to be told', () => bed.appended('asked').length === 2)
  await b.kill()
  boot(b, 'first')
  expect(outcomes(await master.lines('job', 'watch', jid))).toEqual({ a: 'ok', b: 'failed' })
  expect(bed.appended('asked')).toHaveLength(2)
})
