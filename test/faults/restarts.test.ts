// What becomes of a job's processes when their agent stops.
import { spawn } from 'node:child_process'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { recoverProcesses } from '../../src/os/processes/leftovers.ts'
import { entryOf, HAS_PROC, startTimeOf, thisBoot } from '../../src/os/processes/process-table.ts'
import { Testbed } from '../support/testbed.ts'

const PLUG_IN = `import { execSync } from 'node:child_process'
export default ({ declare, text }) =>
  declare({ name: 'own.run', help: '', params: { line: text() }, run: ({ line }) => String(execSync(line)) })`

const SECRET_ENV = 'env={DB_PASSWORD: hunter2-marker}'

const bed = new Testbed()
let master: ProcessHost
let web1: ProcessHost
let web2: ProcessHost

const isAlive = (name: string) => bed.appended(name).some((pid) => entryOf(Number(pid)) !== undefined)
const started = (...names: string[]) => until(names.join(), () => names.every((name) => bed.appended(name).length > 0))
/** Notes its pid under a name, and goes on until that gate opens. */
const held = (name: string) => `echo $$ >>${bed.file(name)}; ${bed.gate(`${name}.open`)}`
const daemon = (name: string) => `(setsid sh -c '${held(name)}' >/dev/null 2>&1 &)`
const submit = (id: string, ...words: string[]) => master.submit('-t', '60', id, ...words)
const ended = (jid: string) =>
  until(`job ${jid} to end`, async () => {
    const [line] = Object.values(await master.lines('job', 'watch', jid))
    return line && !['lost', 'running', 'sent'].includes(line.outcome) && line
  })

describe.runIf(HAS_PROC)('an agent that stops', () => {
  beforeAll(async () => {
    master = await bed.master()
    const modules = bed.file('modules')
    mkdirSync(modules)
    writeFileSync(join(modules, 'own.mjs'), PLUG_IN)
    const token = await master.token('--uses', '2')
    web1 = bed.minion('web1', [master.address], token, { module_dirs: [modules] })
    web2 = bed.minion('web2', [master.address], token)
    await master.answering(2)
  })
  afterAll(() => bed.destroy())

  test.concurrent('by SIGKILL: plain commands go on and give their real results, and all others are ended first', async () => {
    const lines = 'seq 100000'
    const jobs = {
      away: ['cmd.run_all', `echo before; echo oops >&2; ${daemon('daemon')}; ${held('away')}; ${lines}; exit 7`],
      later: ['cmd.run', `${lines}; ${held('later')}; echo after`],
      script: ['cmd.exec_code_all', 'sh', `trap 'echo bye' EXIT; ${held('script')}; exit 3`],
      cancelled: ['cmd.run', `echo so far; ${daemon('stray')}; ${held('cancelled')}`],
      shot: ['cmd.run', `echo so far; sh -c '${held('child')}' & ${held('shot')}`],
      state: ['state.single', 'cmd.run', `name=${daemon('escaped')}; trap '' TERM; ${held('state')}`],
      two: ['cmd.run,cmd.run', daemon('service'), ',', held('two')],
      secret: ['cmd.run', `echo "is $DB_PASSWORD"; ${held('secret')}; echo "was $DB_PASSWORD"`, SECRET_ENV],
      signalled: ['cmd.exec_code_all', 'sh', `sh -c '${held('orphan')}' >/dev/null 2>&1 & ${held('signalled')}`],
      plugIn: ['own.run', held('plug-in')],
    }
    const jids = new Map<string, string>()
    for (const [name, words] of Object.entries(jobs)) jids.set(name, await submit('web1', ...words))
    const result = (name: keyof typeof jobs) => ended(jids.get(name) ?? '')
    await started('daemon', 'away', 'later', 'script', 'stray', 'cancelled', 'child', 'shot')
    await started('escaped', 'state', 'service', 'two', 'plug-in', 'secret', 'signalled', 'orphan')

    await web1.kill()
    bed.open('away.open')
    process.kill(Number(bed.appended('shot')[0]), 'SIGTERM')
    process.kill(Number(bed.appended('signalled')[0]), 'SIGKILL')
    await until('three commands to end with no agent', () => !['away', 'shot', 'signalled'].some(isAlive))
    await web1.start().ready()
    expect(['state', 'escaped', 'two', 'plug-in'].filter(isAlive)).toEqual([])
    for (const name of ['state', 'two', 'plugIn'] as const) expect((await result(name)).outcome).toBe('interrupted')
    const counted = Array.from({ length: 100_000 }, (_, index) => index + 1).join('\n')
    expect(await result('away')).toMatchObject({
      outcome: 'failed',
      retcode: 7,
      return: { stdout: `before\n${counted}`, stderr: 'oops', retcode: 7 },
    })
    expect(await result('shot')).toMatchObject({ outcome: 'failed', retcode: -15, return: 'so far' })
    expect(await result('signalled')).toMatchObject({ retcode: -9, return: { stderr: '' } })
    expect(['child', 'orphan'].filter(isAlive)).toEqual([])

    await web1.kill()
    await web1.start().ready()
    await master.run('job', 'cancel', jids.get('cancelled') ?? '')
    expect(await result('cancelled')).toMatchObject({ outcome: 'cancelled', return: expect.stringContaining('so far') })
    expect(['cancelled', 'stray'].filter(isAlive)).toEqual([])
    for (const name of ['later', 'script', 'secret']) bed.open(`${name}.open`)
    expect(await result('secret')).toMatchObject({ outcome: 'ok', return: 'is <masked>\nwas <masked>' })
    expect(await result('later')).toMatchObject({ outcome: 'ok', return: `${counted}\nafter` })
    expect(await result('script')).toMatchObject({ outcome: 'failed', return: { stdout: 'bye', retcode: 3 } })
    expect(['away', 'later', 'script'].map((name) => bed.appended(name).length)).toEqual([1, 1, 1])
    expect(['daemon', 'service'].filter(isAlive)).toEqual(['daemon', 'service'])
    expect(readdirSync(join(web1.dir, 'data', 'running'))).toEqual([])
  }, 180_000)

  test.concurrent('by SIGTERM: past the grace a plain command goes on, under its time-out, and a state is ended', async () => {
    const plain = await submit('web2', 'cmd.run', `echo before; ${held('plain')}; echo after`)
    const state = await submit('web2', 'state.single', 'cmd.run', `name=${daemon('fled')}; ${held('applied')}`)
    const timed = await submit('web2', 'cmd.run', held('timed'), 'timeout=15')
    await started('plain', 'fled', 'applied', 'timed')
    expect(await web2.stop()).toBe(0)
    expect(['plain', 'fled', 'applied'].filter(isAlive)).toEqual(['plain'])
    web2.start()
    expect(await ended(state)).toMatchObject({ outcome: 'interrupted', reason: expect.stringContaining('10s') })
    expect(await ended(timed)).toMatchObject({ outcome: 'failed', reason: 'the command timed out after 15s' })
    expect(isAlive('timed')).toBe(false)
    bed.open('plain.open')
    expect(await ended(plain)).toMatchObject({ outcome: 'ok', return: 'before\nafter' })
  }, 180_000)

  test.each([
    ['ends a process that was started, but not yet recorded', () => ({ id: 'marked' }), false],
    ['ends a recorded one', (pid: number) => ({ leader: { pid, started: startTimeOf(pid) } }), false],
    [
      'spares one that has since got the pid',
      (pid: number) => ({ leader: { pid, started: startTimeOf(pid) - 1 } }),
      true,
    ],
    [
      'spares all after a reboot',
      (pid: number) => ({ boot: 'other', leader: { pid, started: startTimeOf(pid) } }),
      true,
    ],
  ])('is followed by one that %s', async (name, facts, lives) => {
    const child = spawn('sleep', ['600'], { detached: true, env: { ...process.env, MUSTER_COMMAND_ID: 'marked' } })
    onTestFinished(() => void child.kill())
    const { pid = 0 } = child
    const running = join(bed.file(name), 'running')
    mkdirSync(running, { recursive: true })
    const record = { id: 'another', boot: thisBoot(), agent: 0, ...facts(pid) }
    writeFileSync(join(running, 'one.process'), `${JSON.stringify(record)}\n`)
    const log = { debug() {}, info() {}, warn() {}, error() {} }
    await recoverProcesses(bed.file(name), new AbortController().signal, log)
    expect(entryOf(pid) !== undefined).toBe(lives)
    expect(readdirSync(running)).toEqual([])
  })

  test('leaves a command that can outlive it as it was written', async () => {
    const run = async (...words: string[]) => (await master.lines('-t', '60', 'web1', 'cmd.run', ...words)).web1
    for (const shell of ['shell=/bin/sh', 'shell=/bin/bash']) {
      expect(await run('set -eux; echo $#', shell)).toMatchObject({ outcome: 'ok', return: '+ echo 0\n0' })
      expect(await run('echo a; kill -9 $$', shell)).toMatchObject({ retcode: -9, return: 'a' })
      expect(await run('cat <<EOF\na\nEOF', shell)).toMatchObject({ outcome: 'ok', return: 'a' })
    }
    expect(await run('no-such-program', 'shell=/bin/sh')).toMatchObject({ return: expect.not.stringContaining('eval') })
    expect(await run('cat; echo b >/dev/stderr # c', 'stdin=a')).toMatchObject({ return: 'ab' })
    expect((await run('/usr/bin/env', 'clean_env=True', 'python_shell=False'))?.return).not.toContain('MUSTER')
  })

  test('lets a script lead its process group, and gives its own pid and the signal that ended it', async () => {
    const run = async (code: string) => (await master.lines('-t', '60', 'web1', 'cmd.exec_code_all', 'sh', code)).web1
    const tidy = await run(`echo $$ >${bed.file('leader')}; trap '' TERM; kill 0 && kill -TERM -$$ && echo tidied`)
    expect(tidy?.return).toEqual({ pid: Number(bed.appended('leader')[0]), retcode: 0, stdout: 'tidied', stderr: '' })
    expect((await run('kill -9 $$'))?.return).toMatchObject({ retcode: -9, stderr: '' })
    const agent = readFileSync(join(web1.dir, 'data', 'agent.pid'), 'utf8').trim()
    expect((await run('echo $PPID'))?.return).toMatchObject({ stdout: agent })
    expect((await run('exit 137'))?.return).toMatchObject({ retcode: 137 })
  })
})
