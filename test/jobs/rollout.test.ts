import { expect, test } from 'vitest'
import { Dispatch } from '../../src/jobs/dispatch.ts'
import { makeReport } from '../../src/jobs/reports.ts'
import { blankProgress, queuedRow } from '../../src/jobs/rows.ts'

const IDS = ['a', 'b', 'c']

/** A master with one rollout, whose disk keeps what each step gave it. A host's key is its id. */
function story(options, target = { type: 'glob', expression: '*' }) {
  const rollout = {
    window: { size: 1, percent: false },
    siteWindow: null,
    waitMs: 0,
    canary: 0,
    maxFail: null,
    lostWaitMs: 300_000,
    ...options,
  }
  const job = {
    jid: '20300101000000000000',
    target,
    timeoutMs: 5000,
    deliverWithinMs: null,
    rollout,
    sites: [['east', IDS.length]],
  }
  const rows = new Map(IDS.map((id) => [id, queuedRow({ id, key: id, site: 'east' })]))
  let progress = blankProgress({ queued: IDS.length })
  let nowMs = 0
  let absence: { sinceMs: number; doubtUntilMs: number } | undefined
  const open = () =>
    new Dispatch(
      job,
      progress,
      [...rows.values()].filter((row) => row.open),
      { absence: () => absence, explain: () => 'away', backlog: () => 'read' },
      nowMs,
    )
  let dispatch = open()
  const outcomes = () => {
    const step = dispatch.drain(nowMs)
    progress = step.progress ?? progress
    for (const row of step.rows) rows.set(row.id, row)
    return [...rows.values()].map(({ outcome }) => outcome).join(' ')
  }
  /** Something happens while no minion is linked, and then all are. */
  const flickers = (meanwhile) => {
    absence = { sinceMs: nowMs, doubtUntilMs: nowMs + 10_000 }
    meanwhile()
    outcomes()
    absence = undefined
    dispatch.moved(new Set(IDS), nowMs)
    return outcomes()
  }
  outcomes()
  return {
    ends(id, outcome) {
      dispatch.report({ by: id, body: new Uint8Array() }, makeReport(job.jid, outcome), [], 'boot', nowMs)
      return outcomes()
    },
    waits(ms) {
      nowMs += ms
      dispatch.tick(nowMs)
      return outcomes()
    },
    flickers,
    /** Every minion is away, and in doubt for so long from now. With null, all are back. */
    doubts(forMs) {
      absence = forMs === null ? undefined : { sinceMs: absence?.sinceMs ?? nowMs, doubtUntilMs: nowMs + forMs }
      if (!absence) dispatch.moved(new Set(IDS), nowMs)
      return outcomes()
    },
    restarts: () =>
      flickers(() => {
        dispatch = open()
      }),
    pauses(paused) {
      dispatch.pause(paused, nowMs)
      return outcomes()
    },
  }
}

test('a host that was held for a moment gets a whole new turn, and is not given up by a later restart', () => {
  const master = story({})
  master.ends('a', 'running')
  master.flickers(() => master.ends('a', 'ok'))
  expect(master.ends('b', 'running')).toBe('ok running queued')
  master.waits(60_000)
  master.pauses(false)
  expect(master.restarts()).toBe('ok running queued')
  expect(master.ends('b', 'ok')).toBe('ok ok sent')
})

test('a restart does not cut --batch-wait short', () => {
  const master = story({ waitMs: 60_000 })
  expect(master.ends('a', 'ok')).toBe('ok queued queued')
  expect(master.restarts()).toBe('ok queued queued')
  expect(master.waits(59_000)).toBe('ok queued queued')
  expect(master.waits(1000)).toBe('ok sent queued')
})

test('a canary that is cancelled on its host stops the rollout', () => {
  expect(story({ canary: 1 }).ends('a', 'cancelled')).toBe('cancelled skipped skipped')
})

test.each([
  ['come back', (master) => master.doubts(null), 'ok sent queued'],
  ['stay away', (master) => master.waits(5000), 'ok offline offline'],
])('hosts are held for as long as their doubt grows, and then %s', (_, then, expected) => {
  const master = story({})
  master.doubts(10_000)
  master.ends('a', 'ok')
  master.waits(8000)
  master.doubts(10_000)
  expect(master.waits(5000)).toBe('ok queued queued')
  expect(then(master)).toBe(expected)
})

test('a list goes in its own order, also after a restart', () => {
  const master = story({}, { type: 'list', expression: 'c, b,a' })
  expect(master.ends('c', 'running')).toBe('queued queued running')
  master.restarts()
  expect(master.ends('c', 'ok')).toBe('queued sent ok')
})
