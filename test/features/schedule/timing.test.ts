import { expect, test } from 'vitest'
import { limits } from '../../../src/base/limits.ts'
import { RunOutbox } from '../../../src/features/schedule/run-outbox.ts'
import { readScheduledJob } from '../../../src/features/schedule/scheduled-job.ts'
import { ScheduleSources } from '../../../src/features/schedule/sources.ts'
import { Timetable } from '../../../src/features/schedule/timetable.ts'
import { toDict, toValue } from '../../../src/value/value.ts'

const [MINUTE, HOUR] = [60_000, 3_600_000]
/** A Tuesday, in the host's time zone. */
const NOON = new Date(2030, 0, 15, 12).getTime()
const read = (options: object) => readScheduledJob('job', toDict({ function: 'test.ping', ...options }))

/** `pass` lets time go by, `step` sets the wall clock, and each gives the number of runs. */
async function timetable(options: object) {
  const table = new Timetable(() => 0.5)
  const now = { monotonicMs: 0, wallMs: NOON }
  const job = await read(options)
  const step = (ms: number) => {
    now.wallMs += ms
    return table.tick(now).length
  }
  const pass = (ms: number) => {
    let runs = 0
    for (const endMs = now.monotonicMs + ms; now.monotonicMs < endMs; ) {
      const stepMs = Math.min(table.wakeAtMs(now), endMs) - now.monotonicMs
      now.monotonicMs += stepMs
      runs += step(stepMs)
    }
    return runs
  }
  const set = () => table.set([job], now).length
  return { onStart: set(), set, step, pass, nextMs: () => (table.nextWallMs('job', now) ?? Number.NaN) - NOON }
}

test.each([
  [{ minutes: 1, seconds: 30 }, 1.5 * MINUTE],
  [{ hours: 1, splay: { start: 60, end: 180 } }, HOUR + 2 * MINUTE],
  [{ cron: '*/15 * * * *', splay: 120 }, 16 * MINUTE],
  [{ cron: '* * * * * 20' }, 20_000],
  [{ when: ['Wednesday 1:00pm', '11:30'] }, 23.5 * HOUR],
  [{ when: '5pm' }, 5 * HOUR],
  [{ once: '2030-01-15T14:00:00' }, 2 * HOUR],
  [{ once: '2020-01-15T14:00:00' }, Number.NaN],
])('%j is first due after %d ms', async (options, ms) => {
  expect((await timetable(options)).nextMs()).toBe(ms)
})

test.each([
  [{ cron: '* * *' }, 'five fields'],
  [{ cron: '0 0 30 2 *' }, 'no such date'],
  [{ cron: '* * * * *', hours: 1 }, 'hours and cron cannot be used together'],
  [{ when: 1020 }, 'in quotes'],
  [{ once: '2030-02-30T10:00:00' }, 'no date and time'],
  [{ seconds: 0 }, 'at least'],
  [{ range: { start: '5pm', end: '8am' } }, 'must end after it starts'],
  [{ until: 'soon' }, "until 'soon' is no time"],
  [{ skip_function: 'test.true' }, "does not support the option 'skip_function'"],
  [{ secnds: 5 }, "no option 'secnds'"],
  [{ args: 'a' }, 'args must be a list'],
])('%j is refused with its cause', async (options, cause) => {
  await expect(read(options)).rejects.toThrow(cause)
})

test('a clock that steps causes no burst of runs, no repeat and no long pause', async () => {
  const interval = await timetable({ minutes: 10 })
  expect([interval.step(100 * HOUR), interval.step(-200 * HOUR), interval.pass(HOUR)]).toEqual([0, 0, 6])
  const often = await timetable({ cron: '*/10 * * * *' })
  expect([often.step(100 * HOUR), often.pass(HOUR), often.step(-200 * HOUR), often.pass(HOUR)]).toEqual([1, 6, 0, 6])
  const daily = await timetable({ when: '12:30' })
  expect([daily.pass(HOUR), daily.step(-HOUR), daily.pass(2 * HOUR)]).toEqual([1, 0, 0])
})

test('reading the schedule again neither puts a job off nor runs it on start again', async () => {
  const { onStart, pass, set } = await timetable({ hours: 1, run_on_start: true })
  expect([onStart, pass(HOUR / 2), set(), pass(HOUR / 2)]).toEqual([1, 0, 0, 1])
})

test('the config wins over the pillar, a disabled job stays so, and a wrong job stops no other', async () => {
  const sources = new ScheduleSources(null)
  sources.edit({ type: 'switch', name: 'b', enabled: false })
  const restarted = new ScheduleSources(sources.edits())
  restarted.pillar = toValue({ a: { function: 'test.true' }, b: { function: 'test.ping' }, c: 'nonsense' })
  restarted.config = toValue({ a: { function: 'test.false' } })
  const { jobs, problems } = await restarted.read()
  expect(jobs.map(({ call, enabled }) => `${call.fun} ${enabled}`)).toEqual(['test.false true', 'test.ping false'])
  expect(problems).toEqual([expect.stringContaining("'c' (pillar) does not run: it needs a function")])
})

test('a full outbox pauses only the job that filled it, and a result keeps its jid when it goes to another master', () => {
  const outbox = new RunOutbox()
  for (let run = 0; run < limits.scheduledResultsMax; run++) outbox.add(`run${run}`, 'noisy', 10, null)
  expect([outbox.refusal('noisy'), outbox.refusal('nightly')]).toEqual([expect.stringContaining('wait'), null])
  outbox.reach(new Map([['first', '1']]))
  expect(outbox.drain(0)).toHaveLength(limits.scheduledResultsAtOnce)
  outbox.numbered('run0', { jid: 'jid', by: 'first' })
  expect(outbox.drain(1)).toEqual([{ type: 'deliver', run: 'run0', to: 'first' }])
  outbox.reach(new Map([['second', '1']]))
  expect(outbox.drain(2)[0]).toEqual({ type: 'deliver', run: 'run0', to: 'second' })
  expect([outbox.acknowledged('jid'), outbox.refusal('noisy')]).toEqual(['run0', null])
})

test.each([
  [{ range: { start: '8am', end: '5:30pm' } }, 5, 10],
  [{ range: { start: '8am', end: '5:30pm', invert: true } }, 1, 14],
  [{ skip_during_range: { start: '13:30', end: '15:30' } }, 4, 22],
  [{ after: '2030-01-15 16:30' }, 2, 20],
  [{ until: '2030-01-15 14:30' }, 2, 2],
])('an hourly job with %j runs %d times in six hours from noon', async (options, runs, inADay) => {
  const { pass } = await timetable({ hours: 1, ...options })
  expect([pass(6 * HOUR), runs + pass(18 * HOUR)]).toEqual([runs, inADay])
})
