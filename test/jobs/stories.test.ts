// Faults that the seeded simulation found, each told on the machine that was wrong.
import { expect, test } from 'vitest'
import { limits } from '../../src/base/limits.ts'
import { Dispatch } from '../../src/jobs/dispatch.ts'
import { Inbox, type InboxEffect } from '../../src/jobs/inbox.ts'
import { makeReport } from '../../src/jobs/reports.ts'
import { blankProgress, queuedRow, supersedes, takenRow } from '../../src/jobs/rows.ts'
import { IssuerClocks } from '../../src/net/upstream/issuer-clock.ts'
import type { Job } from '../../src/protocol/history.ts'
import type { Envelope } from '../../src/protocol/statements.ts'

const jid = '20300101000000000000'
const signed = { by: 'web1-key', body: new Uint8Array(), signature: new Uint8Array() }
const row = queuedRow({ id: 'web1', key: signed.by, site: 'east' })
const ok = makeReport(jid, 'ok')

function sentJob(rows = [row]): Dispatch {
  const job: Job = {
    jid,
    issuer: 'master-key',
    issuerId: 'master',
    target: { type: 'glob', expression: '*', delimiter: ':', site: null },
    calls: [],
    user: 'root',
    origin: null,
    depth: 0,
    submittedAtMs: 0,
    timeoutMs: 5000,
    deliverWithinMs: null,
    rollout: null,
    sites: [['east', rows.length]],
  }
  const alwaysUp = { absence: () => undefined, explain: () => 'it does not answer', backlog: () => 'read' as const }
  const dispatch = new Dispatch(job, blankProgress({ queued: rows.length }), rows, alwaysUp, 0)
  dispatch.drain(0)
  return dispatch
}

test.each([
  { said: 'waits for a slot', started: false, resends: 1 },
  { said: 'has started', started: true, resends: 0 },
])('a minion that $said is sent the job $resends more times in a minute', ({ started, resends }) => {
  const dispatch = sentJob()
  dispatch.report(signed, makeReport(jid, 'running', { started }), [], 'boot', 0)
  dispatch.tick(limits.retryMaxMs)
  expect(dispatch.drain(limits.retryMaxMs).offers).toHaveLength(resends)
})

test('a thousand silent targets are waited for, and the last silent one is sent the job again', () => {
  const keys = Array.from({ length: 1000 }, (_, index) => `key${index}`)
  const dispatch = sentJob(keys.map((key) => queuedRow({ id: key, key, site: 'east' })))
  dispatch.tick(limits.resendMs)
  expect(dispatch.drain(limits.resendMs).offers).toEqual([])

  for (const by of keys.slice(1)) dispatch.report({ ...signed, by }, ok, [], 'boot', limits.resendMs)
  const offered = []
  while (dispatch.wakeAtMs <= 2 * limits.resendMs) {
    const nowMs = dispatch.wakeAtMs
    dispatch.tick(nowMs)
    offered.push(...dispatch.drain(nowMs).offers.map(({ key }) => key))
  }
  expect(offered).toEqual(['key0'])
})

test('a result that another master took outlasts the revocation of its minion', () => {
  const dispatch = sentJob()
  const taken = takenRow(row, signed, ok, [])
  dispatch.giveUp(() => 'its key was revoked', 10)
  const [lost = row] = dispatch.drain(10).rows
  expect(lost.outcome).toBe('lost')
  expect(supersedes(lost, taken)).toBe(false)

  dispatch.amend(lost, signed, ok, [])
  const { rows, progress } = dispatch.drain(20)
  expect(rows.map((amended) => [amended.outcome, supersedes(amended, taken)])).toEqual([['ok', true]])
  expect(progress?.counts).toMatchObject({ ok: 1, lost: 0 })
})

test.each([
  { disk: 'takes it', failure: null, sole: true },
  { disk: 'is full', failure: 'no space left', sole: false },
])('other masters may have a result ($sole) if the disk $disk', ({ failure, sole }) => {
  const clocks = new IssuerClocks()
  clocks.of('master-key').asked('nonce', 0)
  clocks.of('master-key').answered('nonce', 'boot', 0, 0)
  const inbox = new Inbox({ clocks, concurrency: 1, overloaded: () => null, standing: () => 'free' })
  const store = (effects: InboxEffect[], why: string | null): InboxEffect[] =>
    effects.flatMap((effect) => (effect.type === 'store' ? inbox.stored(effect.entry, why, 0) : []))
  const envelope: Envelope = {
    jid,
    targets: '',
    boot: 'boot',
    startByMs: 5000,
    windowMs: 5000,
    calls: [],
    user: 'root',
    depth: 0,
    stream: false,
    cancel: null,
  }

  expect(store(inbox.offer({ envelope, issuer: 'master-key', readOnly: false }, 0), null)).toMatchObject([
    { type: 'run' },
  ])
  expect(store(inbox.finished(ok), failure)).toMatchObject([{ type: 'report', report: ok, sole }])
})
