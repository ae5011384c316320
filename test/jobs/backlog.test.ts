// A master, its relays and their queues, in virtual time and with the default deadline.
import { expect, test } from 'vitest'
import { limits } from '../../src/base/limits.ts'
import { Backlogs } from '../../src/inventory/backlogs.ts'
import { Dispatch } from '../../src/jobs/dispatch.ts'
import { makeReport } from '../../src/jobs/reports.ts'
import { fanOutMsOf } from '../../src/jobs/rollout.ts'
import { blankProgress, queuedRow } from '../../src/jobs/rows.ts'

const STEP_MS = 50
const jid = '20300101000000000000'

interface Fleet {
  size: number
  /** How many messages a step the relay hands down, its link carries up, and the master takes from its own queue. */
  down?: number
  up?: number
  taken?: number
  /** Other traffic that is on the link already, in messages. */
  ahead?: number
  /** The relay drops answers while this many wait. */
  room?: number
  frozenRelay?: boolean
}

/** Pings a fleet in which `host0` never answers. */
function ping({ size, down = size, up = 1e9, taken = size, ahead = 0, room = 1e9, frozenRelay = false }: Fleet) {
  let nowMs = 0
  let shedMs = -1e9
  let onEcho = (_echo: object, _sender: object) => {}
  const link = { heardMs: 0 }
  const downward: { key: string; startByMs: number }[] = []
  const upward: (() => void)[] = Array(ahead).fill(() => {})
  const queue: { key: string; outcome: 'ok' | 'refused'; atMs: number }[] = []
  const router = {
    on: (_type, handler) => {
      onEcho = handler
    },
    onRoutes() {},
    routes: new Map([['relay', { path: ['master', 'relay'] }]]),
    peers: new Map([['relay', link]]),
    topology: { advert: () => ({ answers: ['echo-wanted'] }) },
    send(node, { askedMs }) {
      const shedding = nowMs - shedMs < limits.heartbeatMs
      upward.push(() => onEcho({ askedMs, shedding }, { node }))
    },
  }
  const backlogs = new Backlogs({ clock: { now: () => nowMs } }, router)
  const whereabouts = {
    absence: () => undefined,
    explain: () => 'silent',
    backlog: (_key, sinceMs, timeoutMs) => backlogs.of('relay', sinceMs, timeoutMs),
  }
  const shape = { sites: [['east', size]], rollout: null }
  const job = { jid, ...shape, timeoutMs: limits.startDeadlineMs, fanOutMs: fanOutMsOf(shape), deliverWithinMs: null }
  const rows = Array.from({ length: size }, (_, at) => queuedRow({ id: `host${at}`, key: `host${at}`, site: 'east' }))
  const dispatch = new Dispatch(job, blankProgress({ queued: size }), rows, whereabouts, 0)

  const answers = new Map<string, 'ok' | 'refused'>()
  const lost = new Map<string, number>()
  let lastAnswerMs = 0
  for (; (dispatch.progress.counts.sent ?? 0) > 0; nowMs += STEP_MS) {
    for (const { key, startByMs } of frozenRelay ? [] : downward.splice(0, down)) {
      if (key === 'host0') continue
      const outcome = answers.get(key) ?? (nowMs <= startByMs ? 'ok' : 'refused')
      answers.set(key, outcome)
      if (upward.length >= room) shedMs = nowMs
      else upward.push(() => queue.push({ key, outcome, atMs: nowMs }))
    }
    for (const arrive of frozenRelay ? [] : upward.splice(0, up)) {
      link.heardMs = nowMs
      arrive()
    }
    for (const { key, outcome } of queue.splice(0, taken)) {
      lastAnswerMs = nowMs
      dispatch.report({ by: key, body: '' }, makeReport(jid, outcome), [], 'boot', nowMs)
    }
    backlogs.own.oldestMs = queue[0]?.atMs ?? Number.POSITIVE_INFINITY
    if (dispatch.wakeAtMs <= nowMs) dispatch.tick(nowMs)
    const step = dispatch.drain(nowMs)
    for (const offer of step.offers) downward.push(offer)
    for (const { id, outcome } of step.rows) if (outcome === 'lost') lost.set(id, nowMs)
  }
  return { lost, lastAnswerMs, counts: dispatch.progress.counts, dispatch }
}

test.each<[string, Fleet]>([
  ["50,000 answers wait in the master's queue", { size: 50_000, taken: 50 }],
  ['a job takes 50 s to reach 50,000', { size: 50_000, down: 50 }],
  ['a job takes 12 s to reach 2,400', { size: 2400, down: 10 }],
  ['2,400 answers wait for a slow link', { size: 2400, up: 4 }],
  ['10 answers wait behind 20 s of other traffic', { size: 10, up: 5, ahead: 2000 }],
  ['a full relay drops answers', { size: 2400, up: 10, room: 1000 }],
])('only the silent host is lost, soon after the last answer, when %s', (_, fleet) => {
  const { lost, lastAnswerMs, counts } = ping(fleet)
  expect(lastAnswerMs).toBeGreaterThan(2 * limits.startDeadlineMs)
  expect([...lost.keys()]).toEqual(['host0'])
  expect(counts.ok).toBe(fleet.size - 1)
  expect(lost.get('host0')).toBeLessThan(lastAnswerMs + 2000)
  expect(lastAnswerMs).toBeLessThan(60_000)
})

test.each([10, 2400])('with no backlog, a silent host among %i is lost at the deadline', (size) => {
  expect(ping({ size }).lost.get('host0')).toBeLessThanOrEqual(limits.startDeadlineMs + 2 * STEP_MS)
})

test('the hosts behind a frozen relay are lost within two seconds of the deadline', () => {
  const { lost } = ping({ size: 100, frozenRelay: true })
  expect(lost.size).toBe(100)
  expect(Math.max(...lost.values())).toBeLessThanOrEqual(limits.startDeadlineMs + 2000)
})

test("the end of a large job's time to start is stored, so that a restart does not give it anew", () => {
  const { dispatch } = ping({ size: 2400 })
  dispatch.tick(14_200)
  expect(dispatch.drain(14_200).progress?.ageMs).toBe(14_200)
})
