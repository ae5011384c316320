import { expect, test } from 'vitest'
import { globToRegExp } from '../../src/base/glob.ts'
import { escapeRegex, pythonRegExp, substitute } from '../../src/value/python-regex.ts'

test.each([
  ['web*', 'web/1\n', true],
  ['web?', 'web', false],
  ['*1*2', 'a1b12', true],
  ['[!a-c]', 'b', false],
  ['[^a]', '^', true],
  ['[]a]', ']', true],
  ['[a[]', '[', true],
  ['[z-a]', 'm', false],
  ['a[', 'a[', true],
  ['{a,b}', 'a', false],
  ['a\\*', 'a\\b', true],
  [`${'*a'.repeat(40)}*b`, 'a'.repeat(200), false],
])('the glob %j on %j', (pattern, text, matches) => expect(globToRegExp(pattern).test(text)).toBe(matches))

test.each([
  ['(?i)\\Aweb', 'WEB web', '<WEB> web'],
  ['a$', 'a\na\n', 'a\n<a>\n'],
  ['a\\Z', 'a\n', 'a\n'],
  ['(?m)^.+$', 'a\r\nb', '<a\r>\n<b>'],
  ['(?P<x>.)(?P=x)', 'abb', 'a<bb>'],
  ['\\w+\\b', 'été!', '<été>!'],
  ['[^\\W\\d]+', 'a1b', '<a>1<b>'],
  ['[]\\-]{,2}x{', ']-x{', '<]-x{>'],
  ['(?x) a \\  b  # note', 'a b', '<a b>'],
  ['(?i:a)b', 'Ab AB', '<Ab> AB'],
  [escapeRegex('a.b #[c]'), 'a.b #[c]', '<a.b #[c]>'],
])('the regular expression %j on %j', (pattern, text, marked) => {
  expect(substitute(pythonRegExp(pattern), '<\\g<0>>', text).text).toBe(marked)
})

test("a replacement has Python's escapes and not JavaScript's", () => {
  const regex = pythonRegExp('(a)(?P<x>b)?')
  expect(substitute(regex, '\\g<x>\\1$1\\n\\.', 'ab a a', 2)).toEqual({ text: 'ba$1\n\\. a$1\n\\. a', count: 2 })
  expect(() => substitute(regex, '\\3', '')).toThrow('no such group')
})

test.each(['a(', 'a)', '[a', '*a', '\\q', 'a\\', '(?(1)a)'])('%j is refused', (pattern) => {
  expect(() => pythonRegExp(pattern)).toThrow('is not a valid regular expression')
})
