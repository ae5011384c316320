// The checker must be able to fail, and a scenario's author must be told where a mistake is.
import { describe, expect, test } from 'vitest'
import type { Run } from '../../scripts/simnet/scenario/ledger.ts'
import { parseScenario } from '../../scripts/simnet/scenario/load.ts'
import { brokenPromises, type Evidence } from '../../scripts/simnet/scenario/promises.ts'
import { runScenario } from '../../scripts/simnet/scenario/run.ts'
import type { TargetView } from '../../src/protocol/control/views.ts'
import type { Outcome } from '../../src/protocol/outcome.ts'
import { encodeValue } from '../../src/value/codec.ts'

const HEAD = 'name: mine\nhosts:\n  master: { role: master }\n  web1:\n'

describe('a mistake in a scenario', () => {
  test.each([
    ['  web2: { rol: relay }\ntimeline: []', /line 5: 'rol' is not a key here/],
    ['  web2:\n    latency: soon\ntimeline: []', /line 6: latency: 'soon' is not a duration/],
    ['  web2: { join: web1 }\ntimeline: []', /line 5: 'web1' is no other master or relay/],
    ['timeline:\n  - wait: 1s\n  - explode: web1', /line 7: "explode" is no step/],
    ['timeline:\n  - wait: 1s\n  - kill: web9', /line 7: 'web9' is not in hosts/],
    ['timeline:\n  - wait: 1s\n  - clock: web1', /line 7: 'by' is missing/],
    ['timeline:\n  - expect: deploy', /line 6: no earlier step submits a job 'deploy'/],
    ['timeline:\n  - job: a\n  - expect: a\n    outcomes:\n      web1: fine', /line 9: web1: expected .*"ok"/],
    ['timeline:\n  - job: a\n  - expect: a\n    runs: { db*: 1 }', /line 8: 'db\*' matches no minion/],
    ['timeline: [', /line 5: unexpected end/],
  ])('%j is named with its file and line', (rest, message) => {
    expect(() => parseScenario(HEAD + rest, 'mine.yaml')).toThrow(new RegExp(`^mine.yaml, ${message.source}`))
  })
})

function target(id: string, outcome: Outcome, more: Partial<TargetView> = {}): TargetView {
  const result = { retcode: 0, value: encodeValue(`job on ${id}`), durationMs: 1 }
  return { id, site: 'east', outcome, reason: 'why', held: false, via: [], ...result, ...more }
}

function run(id: string, startLine = 0, status = '0'): Run {
  return { id, pid: 1, startLine, end: { line: startLine + 5, status, seenAtMs: 0 } }
}

describe('the verdict', () => {
  const window = { size: 1, percent: false }
  const rollout = { window, siteWindow: null, waitMs: 0, canary: 0, maxFail: null, lostWaitMs: 0 }
  const both = [target('a', 'ok'), target('b', 'ok')]
  const judged = (evidence: Partial<Evidence>) =>
    brokenPromises({ name: 'job', rollout: null, targets: [], runs: [], troubledAtMs: () => undefined, ...evidence })

  test.each<[string, Partial<Evidence>]>([
    ['ran it 2 times', { targets: [target('a', 'ok')], runs: [run('a'), run('a')] }],
    ['but ran it', { targets: [target('a', 'offline')], runs: [run('a')] }],
    ['but ran it', { targets: [target('a', 'refused')], runs: [run('a')] }],
    ['but ran it', { targets: [target('a', 'skipped')], runs: [run('a')] }],
    ['has no outcome', { runs: [run('a')] }],
    ['never settled', { targets: [target('a', 'lost')] }],
    ['never ran it', { targets: [target('a', 'ok')] }],
    ['ended with 3', { targets: [target('a', 'ok')], runs: [run('a', 0, '3')] }],
    ["not its run's output", { targets: [target('a', 'ok', { value: encodeValue('job on b') })], runs: [run('a')] }],
    ['with no reason', { targets: [target('a', 'offline', { reason: null })] }],
    ['nothing stopped its agent', { targets: [target('a', 'interrupted')], runs: [run('a')] }],
    ['its result is lost', { targets: [target('a', 'interrupted')], runs: [run('a')], troubledAtMs: () => 60_000 }],
    ['in a window of 1', { rollout, targets: both, runs: [run('a', 0), run('b', 1)] }],
  ])('finds: %s', (fault, evidence) => {
    expect(judged(evidence)).toEqual([expect.stringContaining(fault)])
  })

  test('finds nothing in a rollout that kept to its window', () => {
    expect(judged({ rollout, targets: both, runs: [run('a', 0), run('b', 6)] })).toEqual([])
  })

  test('fails a scenario whose expectation is wrong, and says what was seen', async () => {
    const wait = '  - expect: a\n    outcomes: { web1: failed }\n'
    const text = `${HEAD}timeline:\n  - job: a\n    run: exit 3\n${wait}${wait.replace('failed', 'ok')}    within: 0s\n`
    const lines: string[] = []
    await runScenario(parseScenario(text, 'mine.yaml'), { level: 'processes', print: (line) => lines.push(line) })
    expect(lines.slice(-2)).toEqual([
      'FAIL  mine',
      expect.stringMatching(/mine.yaml, line 10: web1 is failed .*, not ok/),
    ])
  })
})
