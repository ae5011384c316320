import { hostname } from 'node:os'
import { describe, expect, test } from 'vitest'
import { anything } from '../../src/functions/params.ts'
import { declare } from '../../src/modules/context.ts'
import { encodeValue } from '../../src/value/codec.ts'
import { toValue } from '../../src/value/value.ts'
import { call, minion } from './minion.ts'

describe('arguments', () => {
  test('an untyped word is read as Salt reads it, and a text one is left alone', async () => {
    const { value } = minion()
    expect(await value('test.arg', '1', 'k=[a, 2]', 'yes')).toEqual({ args: [1, true], kwargs: { k: ['a', 2] } })
    expect(await value('cmd.run', 'true')).toBe('')
  })

  test('KEY=VALUE is a keyword only where the function takes KEY', async () => {
    const { value, failure } = minion()
    expect(await value('cmd.run', 'A=b printenv A')).toBe('b')
    expect(await value('test.echo', 'text=hi')).toBe('hi')
    expect(await value('test.echo', 'constructor=1')).toBe('constructor=1')
    expect(await failure('cmd.run', 'pwd', 'cdw=/')).toContain("has no parameter 'cdw'")
    expect(await failure('cmd.run', 'cdw=/', 'pwd')).toContain("has no parameter 'cdw'")
  })

  test('wrong arguments name the parameter, and never the value', async () => {
    const { failure } = minion()
    expect(await failure('test.echo')).toBe("test.echo needs the argument 'text'. Usage: test.echo(text)")
    expect(await failure('test.ping', 'x')).toContain('takes at most 0 arguments')
    expect(await failure('cmd.run', 'ls', 'cmd=ls')).toContain("got 'cmd' twice")
    expect(await failure('test.sleep', 'hunter2')).toMatch(/^(?!.*hunter2).*'length' to be seconds/)
  })

  test('typed arguments follow the words, and --no-parse keeps text', async () => {
    const typed = encodeValue(toValue([['2'], { b: '3' }]))
    const { value } = await minion().execute({ ...call('test.arg', '1', 'a=1'), unparsed: ['a'], typed })
    expect(value).toEqual({ args: [1, '2'], kwargs: { a: '1', b: '3' } })
  })
})

test('an unknown function names the nearest one', async () => {
  const { failure } = minion()
  expect(await failure('test.pnig')).toBe("'test.pnig' is not available. Did you mean 'test.ping'?")
  expect(await failure('cdm.run')).toContain("Did you mean 'cmd.run'?")
  expect(await failure('dockercompose.build')).toBe("'dockercompose.build' is not available.")
  expect(await failure('constructor')).toContain('is not available')
})

test("retcodes follow Salt's rules", async () => {
  const { run } = minion()
  expect(await run('test.false')).toEqual({ value: false, retcode: 0, failure: null })
  expect(await run('test.retcode', '3')).toMatchObject({ value: true, retcode: 3 })
  expect(await run('test.echo', '{result: false}')).toMatchObject({ retcode: 1 })
  expect(await run('test.exception', 'boom')).toEqual({ value: 'ERROR: boom', retcode: 1, failure: 'boom' })
})

test('a compound command keeps every return, and fails if any call does', async () => {
  const calls = [call('cmd.run', 'exit 3'), call('test.ping'), call('cmd.run', 'echo b')]
  expect(await minion().execute(calls)).toEqual({
    value: { 'cmd.run': '', 'test.ping': true, 'cmd.run#2': 'b' },
    retcode: 3,
    failure: 'cmd.run: the command exited with status 3',
  })
})

test('a cancelled compound command starts no further call', async () => {
  const stop = new AbortController()
  const pending = minion().execute([call('test.sleep', '60'), call('cmd.run', 'echo ran')], { signal: stop.signal })
  stop.abort()
  expect((await pending).value).toMatchObject({ 'cmd.run': 'ERROR: it was stopped before it finished' })
})

test('an added module loads on first use, and calls others', async () => {
  let loads = 0
  const twice = declare({
    name: 'extra.twice',
    help: 'Echo twice.',
    params: { item: anything() },
    run: async ({ item }, context) => [await context.call('test.echo', [item]), await context.call('test.retcode')],
  })
  const { value } = minion(undefined, {
    async extra() {
      loads++
      return { twice }
    },
  })
  await value('test.ping')
  expect(loads).toBe(0)
  expect(await value('extra.twice', '7')).toEqual([7, true])
})

test('only what is instant and harmless is read-only', async () => {
  const { executor, value } = minion()
  await value('test.ping')
  expect(executor.isReadOnly([call('test.ping')])).toBe(true)
  expect(executor.isReadOnly([call('test.ping'), call('test.sleep', '1')])).toBe(false)
})

test('config grains override core ones, but not the id or the site', async () => {
  const { executor, value } = minion(() => ({ grains: { os: 'Mine', id: 'x', site: 'x', app: { port: 80 } } }))
  await executor.grains('east')
  const expected = { os: 'Mine', id: 'web1', site: 'east', nodename: hostname(), saltversioninfo: [3006, 0] }
  expect(await value('grains.items')).toMatchObject(expected)
  expect(await value('grains.item', 'app:port', 'nosuch')).toEqual({ 'app:port': 80, nosuch: '' })
})

test('sys.doc follows from the declaration', async () => {
  expect(await minion().value('sys.doc', 'test.echo')).toEqual({
    'test.echo': 'Return the argument.\n\ntest.echo(text)\n    text: any value',
  })
})
