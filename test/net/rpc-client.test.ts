import { expect, test } from 'vitest'
import { Condition } from '../../src/base/condition.ts'
import { limits } from '../../src/base/limits.ts'
import { RpcClient } from '../../src/net/rpc/client.ts'

test.each([
  {
    issuer: 'is out of reach',
    masters: [0, 1],
    error: 'master m1, which issued this job, was out of reach',
    waits: true,
  },
  { issuer: 'was revoked', masters: [0], error: 'the master that issued this job was revoked', waits: false },
])(
  'a job whose issuer $issuer fails its reads after at most one wait, and asks no other master',
  async ({ masters, error, waits }) => {
    let nowMs = 0
    const clock = {
      now: () => nowMs,
      after(delayMs: number, action: () => void) {
        nowMs += delayMs
        queueMicrotask(action)
        return () => {}
      },
    }
    const roster = {
      masterNumbers: () => new Set([0, 1]),
      masters: () => masters.map((number) => ({ key: `m${number}`, id: `m${number}`, master: { number } })),
    }
    const sent: string[] = []
    const channel = {
      on() {},
      onReach() {},
      changed: new Condition(clock),
      reach: () => new Map([['m0', 'epoch']]),
      send: (to: string) => sent.push(to),
    }
    const rpc = new RpcClient({ clock, membership: { roster } }, channel)
    const request = { type: 'files', query: { type: 'environments' } }
    const read = () => rpc.ask(request, 0, new AbortController().signal, '20300101000000000001').next()
    await expect(read()).rejects.toThrow(error)
    await expect(read()).rejects.toThrow(error)
    expect([sent, nowMs]).toEqual([[], waits ? limits.issuerWaitMs : 0])
  },
)
