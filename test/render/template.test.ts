import { describe, expect, test, vi } from 'vitest'
import { limits } from '../../src/base/limits.ts'
import { slsVariables } from '../../src/render/context.ts'
import { render, renderTemplate } from '../../src/render/pipeline.ts'
import { repr } from '../../src/value/python-text.ts'
import { isDict, toDict, type Value } from '../../src/value/value.ts'
import salt from './fixtures/salt-templates.json'
import { contextWith } from './render-context.ts'

const run = (text: string, context = contextWith()) => renderTemplate({ file: 'app/init.sls', text }, context)

// Each output is Salt 3006.0's, or null where Salt failed.
test.each(salt.cases)('as in Salt: $template', async ({ template, output, env }) => {
  const rendered = run(template, contextWith(salt.files, { tpldir: 'top', opts: { jinja_env: env } }))
  if (output === null) await expect(rendered).rejects.toThrow(/^app\/init\.sls, line \d+: /)
  else expect(await rendered).toBe(output)
})

describe('an error', () => {
  test('names the imported file and its line, and keeps the lines around it out of the message', async () => {
    const files = { 'map.jinja': 'one\r\nsecret\r\n{{ grains.nosuch }}\r\nfour\r\n' }
    await expect(run("\n{% import 'map.jinja' as map %}", contextWith(files))).rejects.toMatchObject({
      message: "map.jinja, line 3: 'dict object' has no attribute 'nosuch'",
      excerpt: '  1 | one\n  2 | secret\n> 3 | {{ grains.nosuch }}\n  4 | four',
    })
  })

  test.each([
    ['a\n{% if 1 %}\nb\n', 'line 2: this if has no endif'],
    ['{{ 1 | uper }}', "there is no filter 'uper'; the nearest is 'upper'"],
    ["{{ salt['no.such']() }}", 'there is no function no.such'],
    ["{{ salt['grains.get'](nosuch) }}", "'nosuch' is undefined"],
    ["{{ 'a }}", 'a string is not closed'],
    ["{{ '%c' % -1 }}", 'no character has the number -1'],
    ['{{ (10 ** 400) | filesizeformat }}', 'needs a finite number'],
    ['{# a', 'a comment is not closed'],
  ])('explains %j', (text, message) => expect(run(text)).rejects.toThrow(message))
})

describe('functions', () => {
  test("get keywords, and may change the template's dicts in place", async () => {
    const context = contextWith()
    context.salt = {
      has: (name) => name === 'defaults.merge',
      async call(_, [into = null], kwargs) {
        if (isDict(into)) for (const [key, value] of kwargs) into.set(key, value)
        return null
      },
    }
    const text = "{% set d = {} %}{% do salt.defaults.merge(d, a=1) %}{{ d, 'defaults.merge' in salt, 'a.b' in salt }}"
    expect(await run(text, context)).toBe("({'a': 1}, True, False)")
  })

  test('that fail are named, with the line', async () => {
    const context = contextWith()
    context.salt.call = () => Promise.reject(new Error('no disk'))
    await expect(run("\n{{ salt['grains.get']('id') }}", context)).rejects.toThrow('line 2: grains.get: no disk')
  })
})

describe('a template', () => {
  test.each(['constructor', '__proto__', 'prototype', 'length', 'toString', 'call', 'attributes'])(
    'finds no JavaScript behind .%s',
    async (name) => {
      const text = `{% for x in ['', [], {}, 1.5, range, namespace(), ''.upper] %}{{ x.${name} is defined or x['${name}'] is defined }}{% endfor %}{{ ${name} is defined }}`
      expect(await run(text)).toBe('False'.repeat(8))
    },
  )

  test('cannot ask for a file outside the root', async () => {
    const context = { ...contextWith({}, { tpldir: 'app' }), load: vi.fn(async () => null) }
    await run("{% include ['../../x', 'a/../../x', '/../x', '/app/ok'] ignore missing %}", context)
    expect(context.load.mock.calls).toEqual([['app/ok']])
  })

  test.each([
    ['{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}', 'deep'],
    ["{% include 'self' %}", 'deep'],
    ['{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}', 'deep'],
    [`{{ ${'('.repeat(5000)}1${')'.repeat(5000)} }}`, 'deep'],
    ['{% set l = [] %}{% do l.append(l) %}{{ l }}', 'contains itself'],
    ["{{ 'x' * 10 ** 9 }}", 'longer than'],
    ["{{ '%999999999s' % 1 }}", 'longer than'],
    ["{% for i in range(99) %}{{ 'x' * 10 ** 6 }}{% endfor %}", 'longer than'],
    ['{{ range(10 ** 10) }}', 'more than'],
    ['{{ 9 ** (9 ** 9) }}', 'bits'],
    [
      '{% set n = namespace(l=[]) %}{% for i in range(60) %}{% set n.l = [n.l, n.l] %}{% endfor %}{{ n.l }}',
      'more than',
    ],
  ])('is stopped at a limit (%#)', async (text, message) => {
    await expect(run(text, contextWith({ self: "{% include 'self' %}" }))).rejects.toThrow(message)
  })

  const endless =
    '{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}'

  test('that does not end lets the event loop turn, and can be cancelled', async () => {
    const cancel = new AbortController()
    const rendered = run(endless, { ...contextWith(), signal: cancel.signal })
    setImmediate(() => cancel.abort(new Error('cancelled')))
    await expect(rendered).rejects.toThrow('cancelled')
  })

  test('can be cancelled within one filter that tests each item', async () => {
    const cancel = new AbortController()
    const text = "{% set r = range(100000) %}{{ r | select('in', r) | list | length }}"
    const rendered = run(text, { ...contextWith(), signal: cancel.signal })
    setImmediate(() => setImmediate(() => cancel.abort(new Error('cancelled'))))
    await expect(rendered).rejects.toThrow('cancelled')
  })

  // Each has a way to go wrong that compares or copies every pair.
  test.each([
    ['ones | sum(start=[])', 20_000],
    ['ones | unique', 20_000],
    ["all | difference(all[1:] | map('float') | list)", 1],
    ['ones | intersect(ones[::-1])', 20_000],
    ['all - all[4:]', 4],
    ['{}.fromkeys(all | zip(all)) | compare_dicts({}.fromkeys(all[5:] | zip(all[5:])))', 5],
    ["all | compress('x' * 20000)", 20_000],
    ["('10.0.0.0/16' | network_hosts) | filter_by_networks('10.0.128.0/17' | network_hosts)", 32_766],
  ])('takes a long list in its stride: %s', async (expression, length) => {
    const lists = '{% set all = range(20000) %}{% set ones = all | batch(1) | list %}'
    expect(await run(`${lists}{{ (${expression}) | list | length }}`)).toBe(String(length))
  })

  test("keeps Python's equality in sets and keys", async () => {
    const items = "[1, 1.0, true, '1', [1], [1.0], (1,), {'a': 1, 'b': 2}, {'b': 2, 'a': true}, none, none]"
    expect(await run(`{{ ${items} | unique }} {{ {}.fromkeys([1.5, 2, 2.0, 1.5, (1,), (true,)]) | list }}`)).toBe(
      "[1, '1', [1], (1,), {'a': 1, 'b': 2}, None] [1.5, 2, (1,)]",
    )
  })

  test('that does not end runs out of time', async ({ onTestFinished }) => {
    let now = 0
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => (now += limits.templateMaxMs / 100))
    onTestFinished(() => clock.mockRestore())
    await expect(run(endless)).rejects.toThrow('has computed for more than')
  })

  test('takes undefined values for empty under allow_undefined', async () => {
    const context = contextWith({}, { opts: { allow_undefined: true } })
    expect(await run("<{{ a }}{{ grains.b }}{% for x in c %}x{% endfor %}{{ 'T' if d else 'F' }}>", context)).toBe(
      '<F>',
    )
  })

  test('knows where it is', async () => {
    const context = contextWith({}, Object.fromEntries(slsVariables('a.b', 'a/b/init.sls')))
    expect(await run('{{ sls }} {{ tpldir }} {{ tplfile }} {{ sls_path }}', context)).toBe('a.b a/b a/b/init.sls a_b')
  })
})

describe('a #! line', () => {
  const through = async (text: string, context = contextWith()) => repr(await render({ file: 'a.sls', text }, context))

  test.each([
    ["#!yaml\na: '{{ 1 }}'", "{'a': '{{ 1 }}'}"],
    ['\ufeff#!jinja | json\r\n{"a": {{ 1.0 }}}', "{'a': 1.0}"],
    ['#!yaml_jinja\na: {{ 1 }}', "{'a': 1}"],
    ['#!jinja|text\n{{ 1 }}\n', "'1\\n'"],
    ['#!/bin/sh\na: {{ 1 }}', "{'a': 1}"],
  ])('picks the renderers of %j', async (text, value) => expect(await through(text)).toBe(value))

  test("may name the caller's renderers", async () => {
    const renderers = new Map([['gpg', async (input: Value) => toDict({ opened: input })]])
    expect(await through('#!yaml|gpg\na: 1', { ...contextWith(), renderers })).toBe("{'opened': {'a': 1}}")
  })

  test('keeps the line numbers', async () => {
    await expect(through('#!jinja|yaml\n\n{{ x }}')).rejects.toThrow("a.sls, line 3: 'x' is undefined")
  })

  test('that needs Python is refused by name', async () => {
    await expect(through('#!py\ndef run(): pass')).rejects.toThrow("a.sls, line 1: the renderer 'py' needs Python")
  })
})
