import { expect, test } from 'vitest'
import { renderReactions } from '../../../src/features/reactor/reactor-file.ts'
import { typedArguments } from '../../../src/functions/bind.ts'
import { dumpJson } from '../../../src/value/json.ts'
import { toValue } from '../../../src/value/value.ts'
import { contextWith } from '../../render/render-context.ts'

async function callsOf(text: string, v: unknown) {
  const reactions = await renderReactions({ file: 'r.sls', text }, contextWith({}, { data: { v } }))
  return reactions.map(({ action }) => {
    const done = action()
    const [call] = done.client === 'local' ? done.submission.calls : [done.call]
    const [args, kwargs] = typedArguments(call)
    return { fun: call.fun, words: call.words, ...JSON.parse(dumpJson(toValue({ args, kwargs }))) }
  })
}

const echoing = (argument: string) => `a:\n  local.test.echo:\n    - tgt: web1\n    - arg:\n      - ${argument}\n`

const ODD_TEXTS = [
  'x\nb:\n  runner.manage.up: []',
  `it's "quoted" # and more`,
  '{{ 6 * 7 }}{% if %}',
  '[1, {a: b}]',
  'runas=root',
  '*alias',
  'yes',
  '010',
  '',
]

test.each([
  [echoing('{{ data.v }}'), ''],
  [echoing("'{{ data.v }}'"), ''],
  [echoing('"say {{ data.v }}"'), 'say '],
  [echoing('say {{ data.v }}'), 'say '],
  [echoing('{{ data.v | json }}'), ''],
  [echoing('{{ data.v | yaml_dquote }}'), ''],
  [echoing("{{ 'say ' ~ data.v }}"), 'say '],
  [echoing('|-\n        say {{ data.v }}'), 'say '],
  [echoing("{% filter replace('X', data.v) %}say X{% endfilter %}"), 'say '],
  [`{% macro echo(v) %}${echoing('{{ v }}')}{% endmacro %}{{ echo(data.v) }}`, ''],
  ['#!jinja|json\n{"a": {"local.test.echo": [{"tgt": "web1"}, {"arg": ["{{ data.v }}"]}]}}', ''],
])('event data stays one argument in %j', async (text, prefix) => {
  for (const v of ODD_TEXTS)
    expect(await callsOf(text, v)).toEqual([{ fun: 'test.echo', words: [], args: [prefix + v], kwargs: {} }])
})

test('a value keeps its type, and only the file can name a keyword', async () => {
  const v = { list: [1.5, 'no'], none: null }
  expect(await callsOf(echoing('{{ data.v }}'), v)).toMatchObject([{ args: [v] }])
  expect(await callsOf(echoing('pillar={{ data.v | json }}'), v)).toMatchObject([{ args: [], kwargs: { pillar: v } }])
  expect(await callsOf(echoing('test=True'), v)).toMatchObject([{ args: [], words: ['test=True'] }])
  const listed = 'a: {local.test.arg: [tgt: web1, arg: {{ data.v }}]}'
  expect(await callsOf(listed, ['runas=root'])).toMatchObject([{ args: ['runas=root'], words: [], kwargs: {} }])
})

test("Salt's ways to write a reaction all give the same call", async () => {
  const text = `
a: {runner.jobs.lookup_jid: [args: [jid: x]]}
b: {runner.jobs.lookup_jid: [jid: x]}
c: {runner: [jobs.lookup_jid, kwarg: {jid: x}]}
d: {cmd.jobs.lookup_jid: [tgt: '*', kwarg: {jid: x}]}`
  const call = { fun: 'jobs.lookup_jid', words: [], args: [], kwargs: { jid: 'x' } }
  expect(await callsOf(text, null)).toEqual([call, call, call, call])
})

test('batch makes a rollout, and an option with no effect is named', async () => {
  const text = 'a: {local.state.apply: [tgt: web*, batch: 10%, batch_wait: 2, kwargs: {test: true}]}'
  const [reaction] = await renderReactions({ file: 'r.sls', text }, contextWith({}, {}))
  expect(reaction.action()).toMatchObject({
    submission: { rollout: { window: { size: 10, percent: true }, waitMs: 2000 } },
    warning: expect.stringContaining("runs without 'kwargs'."),
  })
})

test.each([
  ['a: {local.test.ping: [tgt: web1, batch: few]}', "'batch' must be"],
  ['a: {caller.test.ping: []}', "Use 'local' with a tgt"],
  ['a: {local.test.ping: [tgt: web1, tgt_type: nope]}', "needs 'tgt_type'"],
  ['a: {test.ping: []}', 'a reaction is local.MODULE.FUNCTION'],
  ['- a', 'a map from IDs to reactions'],
  ['\n{{ data.missing.x }}', 'line 2'],
])('%j is refused with its cause', async (text, cause) => {
  await expect(callsOf(text, null)).rejects.toThrow(cause)
})

test.each(['007', '1.10', 'no'])('the target %s stays as it is typed', async (name) => {
  const text = `a: {local.test.ping: [tgt: ${name}]}`
  const [reaction] = await renderReactions({ file: 'r.sls', text }, contextWith({}, {}))
  expect(reaction?.action()).toMatchObject({ submission: { target: { expression: name } } })
})

test.each([
  [echoing('{{ data.v }}'), 'an argument of test.echo'],
  [echoing('{{ data.v | base64_encode }}'), 'an argument of test.echo'],
  [echoing('{{ data.v | urlencode }}'), 'an argument of test.echo'],
  [echoing("{{ 'x' ~ data | tojson }}"), 'an argument of test.echo'],
  [echoing('{{ data.v | sha256 }}'), 'the filter sha256'],
  [echoing("{{ ('u:' ~ data.v) | upper }}"), 'the filter upper'],
  ['a: {local.test.ping: [tgt: {{ data.v }}]}', 'an argument of test.ping'],
  ['a: {runner.state.orchestrate: [args: [pillar: {{ data | json }}]]}', 'an argument of state.orchestrate'],
  ['a: {wheel.key.delete: [match: {{ data.v }}]}', 'an argument of key.delete'],
])('the mask of a secret gets no further than %j', async (text, what) => {
  await expect(callsOf(text, '<masked>')).rejects.toThrow(`${what} holds <masked>`)
})

test('a mask can be passed on in an event, or replaced', async () => {
  expect(await callsOf('a: {runner.event.send: [arg: [a, {{ data }}]]}', '<masked>')).toHaveLength(1)
  const [told] = await callsOf(echoing("{{ data.v | string | replace('<masked>', '***') | upper }}"), 'a <masked>')
  expect(told.args).toEqual(['A ***'])
})

test('a fault in the YAML names its own line, once', async () => {
  await expect(callsOf('a:\n\tb: 1', 1)).rejects.toThrow(/^r\.sls, line 2: tab/)
})
