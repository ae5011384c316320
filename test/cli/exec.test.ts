import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import type { Reply } from '../../src/features/control.ts'
import type { TargetView } from '../../src/protocol/control/views.ts'
import { encodeValue } from '../../src/value/codec.ts'
import { toValue } from '../../src/value/value.ts'
import { muster, scriptedAgent, temporaryDir } from './scripted-agent.ts'

const JID = '20260115102030057001'
const WAIT = { timeout: 30_000 }

function target(id: string, outcome: TargetView['outcome'], more: Partial<TargetView> = {}): TargetView {
  return {
    id,
    outcome,
    site: 'east',
    reason: null,
    held: false,
    retcode: null,
    value: null,
    durationMs: null,
    via: [],
    ...more,
  }
}

const ok = (id: string, value: unknown) => target(id, 'ok', { retcode: 0, value: encodeValue(toValue(value)) })
const targets = (...list: TargetView[]): Reply => ({ type: 'targets', targets: list })

/** Answers `exec` with a job and these replies. With `hang`, the job then goes on for ever. */
function fleet(targetCount: number, replies: Reply[], hang = false) {
  return scriptedAgent(async function* (request, signal) {
    if (request.type !== 'exec' || targetCount === 0) return
    const { target, calls, rollout } = request.submission
    const job = { jid: JID, target, calls, rollout, targetCount, user: 'root', issuer: 'm', origin: null }
    yield { type: 'job', job: { ...job, submittedAtMs: 0, state: 'active', counts: {} } }
    yield* replies
    if (hang) await once(signal, 'abort')
  })
}

describe('the command line', () => {
  test('words reach the agent untouched, wherever the options stand', async () => {
    const agent = await fleet(0, [])
    const words = ['true', '010', "'a'", '-5', '', 'help']
    const result = await agent.run(
      '-Lb10%',
      'a,b',
      'test.arg',
      '-s',
      ...words,
      '--out',
      'json',
      '--batch-per-site',
      '--',
      '-v',
    )
    expect(result).toMatchObject({ status: 2, stdout: '{}\n' })
    expect(agent.requests[0]).toMatchObject({
      submission: {
        target: { type: 'list', expression: 'a,b' },
        calls: [{ fun: 'test.arg', words: [...words, '-v'] }],
        rollout: { window: null, siteWindow: { size: 10, percent: true } },
      },
    })
  })

  test.each([
    [[',hi'], [[], ['hi']]],
    [
      ['a,b', ',', 'c'],
      [['a,b'], ['c']],
    ],
  ])('a compound command parts %j', async (words, lists) => {
    const agent = await fleet(0, [])
    await agent.run('exec', 'key', 'a.b,c.d', ...words)
    expect(agent.requests[0]).toMatchObject({ submission: { calls: lists.map((list) => ({ words: list })) } })
  })

  test.each([
    [['web1'], 'FUNCTION is missing'],
    [['*', 'a.b', '-b', '0'], 'not a number of targets'],
    [['*', 'a.b', '--max-fail', '2'], 'Add -b'],
    [['*', 'cmd.run', 'ls', '-la'], "goes after '--'"],
    [['-R', 'a:b', 'a.b'], '-R is not supported'],
    [['*', 'a.b', '--site', 'no good'], "site: 'no good' must be"],
    [['job', 'show', '12'], 'is not a job id'],
  ])('%j is refused in one line, and nothing is sent', async (argv, message) => {
    const agent = await fleet(1, [])
    const { status, stderr } = await agent.run(...argv)
    expect([status, stderr.trim().split('\n')]).toEqual([64, [expect.stringContaining(message)]])
    expect(agent.requests).toEqual([])
  })

  test('with no agent, it says how to start one', async () => {
    const { status, stderr } = await muster(['-c', temporaryDir(), '*', 'test.ping']).done
    expect([status, stderr]).toEqual([2, expect.stringContaining('no agent is running')])
  })
})

describe('results', () => {
  test('a lost target that is heard in time is printed once, with its word', async () => {
    const agent = await fleet(2, [
      targets(target('a', 'lost'), target('b', 'sent')),
      targets(ok('b', 1)),
      targets(ok('a', [2])),
    ])
    const { status, stdout } = await agent.run('*', 'a.b', '--out=json')
    expect([status, stdout]).toEqual([0, '{\n    "b": 1,\n    "a": [\n        2\n    ]\n}\n'])
  })

  test('a site that is cut off is one line of the summary', async () => {
    const cut = Array.from({ length: 120 }, (_, n) =>
      target(`w${n}`, 'offline', { site: 'west', reason: 'relay down' }),
    )
    const agent = await fleet(121, [targets(ok('e1', true), ...cut)])
    const { status, stdout, stderr } = await agent.run('*', 'test.ping', '--out=json')
    expect(status).toBe(1)
    expect(JSON.parse(stdout).w7).toBe('Minion did not return. [offline: relay down]')
    expect(stderr.split('\n').filter((line) => line.includes('west'))).toEqual([
      '  120 offline in west: relay down [w[0-119]]',
    ])
  })

  test('grouped puts the odd host last', async () => {
    const agent = await fleet(3, [targets(ok('a', 'odd'), ok('b', 'same'), ok('c', 'same'))])
    expect((await agent.run('*', 'a.b', '--out=grouped')).stdout).toBe('b, c (2 ok):\n    same\na (1 ok):\n    odd\n')
  })

  test.each(['nested', 'grouped', 'json', 'jsonl', 'yaml', 'txt', 'raw'])(
    '%s cannot drive the terminal',
    async (out) => {
      const text = 'x\x1b[2J\x9b1m\x07\u202e'
      const replies: Reply[] = [
        { type: 'output', id: 'a', text },
        targets(ok('a', { [text]: text }), target(text, 'offline', { reason: text })),
      ]
      const { stdout, stderr } = await (await fleet(2, replies)).run('*', 'a.b', '--stream', `--out=${out}`)
      expect(stdout).toContain('[2J')
      expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u)
    },
  )

  test('streamed pieces become whole lines with their host', async () => {
    const piece = (id: string, text: string): Reply => ({ type: 'output', id, text })
    const agent = await fleet(2, [
      piece('a', 'on'),
      piece('b', 'x\n'),
      piece('a', 'e\ntwo'),
      targets(ok('a', ''), ok('b', '')),
    ])
    expect((await agent.run('*', 'a.b', '--stream', '--out=quiet')).stdout).toBe('b: x\na: one\na: two\n')
  })

  test('a large result is whole at exit, and a closed pipe is quiet', async () => {
    const agent = await fleet(1, [targets(ok('a', 'x'.repeat(3_000_000)))])
    expect(JSON.parse((await agent.run('*', 'a.b', '--out=json')).stdout).a).toHaveLength(3_000_000)
    const cut = agent.start(['*', 'a.b'])
    cut.child.stdout.destroy()
    const { status, stderr } = await cut.done
    expect([status, stderr]).toEqual([141, expect.not.stringMatching(/EPIPE|Error/)])
  })
})

describe('a job that is left', () => {
  const halfDone = () => fleet(2, [targets(ok('a', true), target('b', 'running'))], true)
  const document = { a: true, b: 'Minion did not return. [running]' }

  test('Ctrl-C pauses a rollout, and the JSON stays valid', async () => {
    const agent = await halfDone()
    const { child, seen, done } = agent.start(['*', 'a.b', '-b', '1', '--out=json'])
    await expect.poll(() => seen.stdout, WAIT).toContain('"a"')
    child.kill('SIGINT')
    const { status, stdout, stderr } = await done
    expect([status, JSON.parse(stdout)]).toEqual([130, document])
    expect(stderr).toContain(`job resume ${JID}`)
    expect(agent.requests[1]).toMatchObject({ type: 'job-steer', action: 'pause', jid: JID })
  })

  test('when the agent goes away, the JSON stays valid and the job can be watched', async () => {
    const agent = await halfDone()
    const { seen, done } = agent.start(['*', 'a.b', '--out=json'])
    await expect.poll(() => seen.stdout, WAIT).toContain('"a"')
    await agent.server.close()
    const { status, stdout, stderr } = await done
    expect([status, JSON.parse(stdout)]).toEqual([1, document])
    expect(stderr).toContain(`job watch ${JID}`)
  })
})
