import { expect, test } from 'vitest'
import { renderTemplate } from '../../src/render/pipeline.ts'
import { contextWith } from './render-context.ts'

const run = (text: string) => renderTemplate({ file: 'a.sls', text }, contextWith())

test.each([
  ["{{ {'a': 1}.keys() }} {{ {'a': 1}.items() }}", "dict_keys(['a']) dict_items([('a', 1)])"],
  ['{{ (1, 1) | unique }} {{ [1, 1] | unique }} {{ (1,) | difference((1,)) }}', '{1} [1] set()'],
  ["{{ {'a': 1, 'b': 2}.keys() == {'b': 1, 'a': 2}.keys() }}", 'True'],
  ['{% set g = [1] | select %}{% if g is defined and g %}{{ g | default([]) | list }}{% endif %}', '[1]'],
  [
    "{{ '<' | e | e }} {{ '<' | e | forceescape }} {{ 'a' + [1] | json }} {{ '<' ~ 1 | json }}",
    '&lt; &amp;lt; a[1] <1',
  ],
  ["{% set a = 1 | json %}{% set a = 'b' %}{{ '<' + a }}", '<b'],
  ["{% set n = 'a' %}{{ n | yaml }} {{ '<' + n }} {{ (n | json ~ '') + '<' }}", 'a <a "a"<'],
  ["{% macro m(v) %}{{ 'k: ' + v }} {{ '<%s' % v }}{% endmacro %}{{ m('a' | json) }}", 'k: "a" <"a"'],
  ["{{ 'a' | e is escaped }} {{ 'a' is escaped }}", 'True False'],
  ["{{ 'aé'.encode('ascii', 'ignore').decode() }} {{ 'aé'.encode().decode('ascii', 'replace') }}", 'a a\ufffd\ufffd'],
  ["{{ {'a': [1.0, 2, 12345678901234567891]} | json_query('a[*]') }}", '[1.0, 2, 12345678901234567891]'],
  ["{{ [1, 3] | json_query('avg(@)') }} {{ [2.0, 1] | json_query('length(@)') }}", '2.0 2'],
  ["{{ {'a': {'b': 1.0, 2: 1}} | json_query('a') }}", "{'b': 1.0, 2: 1}"],
  ["{{ {'a': ['b', 1]} | json_encode_dict }}", "{b'a': [b'b', 1]}"],
  ["{{ ['+--+', '| id | n |', '+--+', '| 7 | x |'] | mysql_to_dict('n') }}", "{'x': {'id': 7, 'n': 'x'}}"],
])('%s is %s', async (template, output) => {
  expect(await run(template)).toBe(output)
})

test.each([
  ["{{ [1] | map('string') }}", 'a generator cannot be printed'],
  ['{% set g = [1] | select %}{{ g | first }}{% for x in g %}{% endfor %}', 'read before'],
  ["{% set g = ['a'] | select %}{{ 'a' in g }}{{ ','.join(g) }}", 'read before'],
  ["{{ {'k': {'a': 1}.keys()} | yaml }}", 'cannot be written as YAML'],
  ["{{ '\"' + [1] | json }}", 'escapes this text'],
  ["{% set a = [1] | yaml | trim %}{{ a + '>' }}", 'escapes this text'],
  ["{% macro m(v) %}{{ '<' + v }}{% endmacro %}{{ m([1] | json) }}", 'escapes this text'],
  ["{% set d = {'k': ['a' | safe]} %}{{ d.k[0].upper()[:1] + '&' }}", 'escapes this text'],
  ["{% set a | json %}x{% endset %}{{ a + '&' }}", 'escapes this text'],
  ["{{ ('a' | json).replace('a', '<') }}", 'escapes this text'],
  ["{{ ('%s' | safe) % '<' }}", 'escapes this text'],
  ["{{ '%s' | safe | format('<') }}", 'escapes this text'],
  ["{% macro m(v) %}{{ v | e }}{% endmacro %}{{ m('<' | e) }}", 'e leaves alone'],
  ["{{ 'é'.encode('latin1') | json }}", 'not UTF-8'],
  ["{{ 'é'.encode('latin1').decode() }}", 'not utf8 text'],
  ["{{ '€'.encode('latin1') }}", 'not latin1 text'],
  ["{{ [1, 1.0] | json_query('[0]') }}", 'cannot tell'],
  ["{{ 'a' | regex_search('(?>a)') }}", 'a.sls, line 1'],
  ["{{ 'a' | regex_search('a++') }}", 'a.sls, line 1'],
  ["{{ 'a' | regex_search('(a)?(?(1)b)') }}", 'a.sls, line 1'],
  ["{{ 'a:\\n|\\n  b' | load_yaml }}", 'a.sls, line 1'],
])('%s is refused', async (template, cause) => {
  await expect(run(template)).rejects.toThrow(cause)
})
