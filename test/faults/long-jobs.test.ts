import { execFileSync } from 'node:child_process'
import { test } from 'vitest'
import { linesById } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { withFleet } from './small-fleet.ts'

/** A process that has ended, but that no one has reaped, does not count. */
function processesInGroup(group: number): number {
  const lines = execFileSync('ps', ['-A', '-o', 'pgid=,stat='], { encoding: 'utf8' }).split('\n')
  return lines.filter((line) => new RegExp(`^\\s*${group}\\s+[^Z\\s]`).test(line)).length
}

test.concurrent('a long job streams its output, outlives Ctrl-C, and is watched to its end', ({ expect }) =>
  withFleet({ minions: { web1: {} } }, async ({ master, ledger, ranOn }) => {
    const exec = master.begin(
      '-t',
      '60',
      '--stream',
      'web1',
      'cmd.run',
      ledger.command('long', 'echo first line', true),
    )
    await until('a streamed line', () => /web1.*first line/.test(exec.stdout))
    exec.process.kill('SIGINT')
    const { status, stderr } = await exec.done
    expect(status).toBe(130)
    const [, jid = ''] = /job watch (\d{20})/.exec(stderr) ?? []
    expect(stderr).toContain(`job cancel ${jid}`)

    const watch = master.begin('job', 'watch', jid, '--stream', '--out=jsonl')
    await until('the output so far', () => /web1.*first line/.test(watch.stderr))
    ledger.release('long')
    const watched = await watch.done
    expect(watched.status).toBe(0)
    expect(linesById(watched.stdout).web1).toMatchObject({ outcome: 'ok', return: 'long on web1\nfirst line' })
    expect(ranOn('long')).toEqual(['web1'])

    // Salt would have sent find_job all the while.
    const submitted = master.log().match(/"fun":"[^"]*"/g) ?? []
    expect(submitted.slice(submitted.indexOf('"fun":"cmd.run"'))).toEqual(['"fun":"cmd.run"'])
  }))

test.concurrent('job cancel ends the whole process group, and job retry runs only where it was not ok', ({ expect }) =>
  withFleet({ minions: { web1: {}, web2: {} } }, async ({ master, ledger, ranOn }) => {
    const family = 'sh -c \'trap "" TERM; sleep 600\' & sleep 600 & echo forked; wait'
    const run = `if [ $SIMNET_ID = web2 ] && mkdir ${master.dir}/first-try; then ${family}; fi`
    const jid = await master.submit('-t', '60', '*', 'cmd.run', ledger.command('deploy', run, false))
    const watch = master.begin('job', 'watch', jid, '--stream', '--out=jsonl')
    await until('web1 to end, and web2 to fork', () => watch.stdout.includes('web1') && watch.stderr.includes('forked'))
    const group = ledger.runs('deploy').find(({ id }) => id === 'web2')?.pid ?? 0
    expect(processesInGroup(group)).toBeGreaterThanOrEqual(3)

    expect((await master.run('job', 'cancel', jid)).status).toBe(0)
    const { web1, web2 } = linesById((await watch.done).stdout)
    expect(web1?.outcome).toBe('ok')
    expect(web2).toMatchObject({ outcome: 'cancelled', reason: expect.stringContaining('cancelled by') })
    expect(web2?.return).toContain('forked')
    await until('the process group to end', () => processesInGroup(group) === 0)

    const retried = await master.lines('job', 'retry', jid)
    expect(Object.values(retried)).toMatchObject([{ id: 'web2', outcome: 'ok' }])
    expect(ranOn('deploy').sort()).toEqual(['web1', 'web2', 'web2'])
  }))

test.concurrent('a job does not wait for a target that is long dead', ({ expect }) =>
  withFleet({ minions: { web1: {}, web2: {} } }, async ({ master, minions, ledger, ranOn }) => {
    await minions[1]?.kill()
    await until('web2 to be down for longer than -t', async () => {
      const { stdout } = await master.run('why', 'web2')
      return Number(/([\d.]+)s ago/.exec(stdout)?.[1]) > 11
    })
    // The job's record is first stored with web2 offline: there is no moment at which it is awaited.
    const jid = await master.submit('-t', '10', '*', 'cmd.run', ledger.command('deploy', ':', false))
    expect((await master.lines('job', 'show', jid)).web2).toMatchObject({ outcome: 'offline' })
    await until('web1 to run it', () => ranOn('deploy').length > 0)
    expect(ranOn('deploy')).toEqual(['web1'])
  }))
