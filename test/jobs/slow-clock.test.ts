// A minion judges a deadline by a reading of the master's clock, and a stalled link makes that reading a wide one.
import { expect, test } from 'vitest'
import { Inbox, type InboxEffect } from '../../src/jobs/inbox.ts'
import { IssuerClocks } from '../../src/net/upstream/issuer-clock.ts'

/** Both clocks read the same here, and the job must start by 20 s. */
function minion() {
  const clocks = new IssuerClocks()
  const inbox = new Inbox({ clocks, concurrency: 1, overloaded: () => null, standing: () => 'free' })
  const rest = { targets: '', windowMs: 20_000, calls: [], user: 'root', depth: 0, stream: false, cancel: null }
  const envelope = { jid: '20300101000000000000', boot: 'boot', startByMs: 20_000, ...rest }
  return {
    offer: (nowMs: number) => inbox.offer({ envelope, issuer: 'master', readOnly: false }, nowMs),
    /** The question is held up, and the answer is not. */
    readClock(askedMs: number, answeredMs: number): InboxEffect[] {
      clocks.of('master').asked('nonce', askedMs)
      clocks.of('master').answered('nonce', 'boot', answeredMs, answeredMs)
      return inbox.clocked('master', answeredMs)
    },
  }
}

const refusal = (reason: string) => [{ type: 'store', entry: { report: { outcome: 'refused', reason } } }]

test('a job with time left is not refused over one slow reading', () => {
  const { offer, readClock } = minion()
  offer(0)
  expect(readClock(0, 11_000)).toMatchObject([{ type: 'ask-time' }])
  expect(readClock(11_000, 11_010)).toMatchObject([{ type: 'store', entry: { state: 'started' } }])
})

test('a slow reading adds nothing to how late a job is said to be', () => {
  const { offer, readClock } = minion()
  readClock(0, 9000)
  expect(offer(21_000)).toMatchObject(refusal('it arrived 1s after its start deadline'))
})

test('a job that came in time is not said to have come late', () => {
  const { offer, readClock } = minion()
  offer(0)
  expect(readClock(0, 23_000)).toMatchObject(
    refusal("the master's clock was not heard until 3s after its start deadline"),
  )
})
