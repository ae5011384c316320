import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { anything, dict, flag, integer, text } from '../../../functions/params.ts'
import { str } from '../../../value/python-text.ts'
import { declareState } from '../../declare.ts'
import { name } from './attributes.ts'
import { editLines } from './edit-file.ts'

const no = flag().default(false)

const params = {
  name,
  key: text().optional(),
  value: anything().optional(),
  key_values: dict().optional(),
  separator: text().default('='),
  append_if_not_found: no,
  prepend_if_not_found: no,
  show_changes: flag().default(true),
  ignore_if_missing: no,
  count: integer().default(1),
  uncomment: text().optional(),
  key_ignore_case: no,
  value_ignore_case: no,
}

type KeyArguments = Arguments<typeof params>

function pairsOf({ key, value, key_values }: KeyArguments): [key: string, value: string][] {
  const hasOne = key !== undefined && value !== undefined
  if (hasOne === Boolean(key_values?.size)) throw new MusterError('usage', 'Give either key and value, or key_values.')
  const pairs = [...(key_values ?? [])].map(([each, own]): [string, string] => [str(each), str(own)])
  if (hasOne) pairs.push([key, str(value)])
  if (pairs.flat().some((part) => part.trimEnd().includes('\n')))
    throw new MusterError('usage', 'A key and its value must fit on one line.')
  return pairs.map(([each, own]) => [each, own.replace(/\r?\n$/, '')])
}

const alike = (one: string, other: string, anyCase: boolean) =>
  anyCase ? one.toLowerCase() === other.toLowerCase() : one === other

/** Sets the key's first `count` lines to the value, uncommented, and removes its later uncommented lines. */
function withKey(lines: string[], [key, value]: [string, string], args: KeyArguments): string[] {
  const { separator, uncomment, count } = args
  let found = 0
  const result = lines.flatMap((line) => {
    let start = 0
    while (start < line.length && (uncomment ?? ' \t').includes(line.charAt(start))) start++
    const own = line.slice(start, start + key.length)
    if (!alike(own, key, args.key_ignore_case) || !line.startsWith(separator, start + key.length)) return line
    const isSpare = count >= 0 && found >= count
    if (start > 0 && (isSpare || count < 0)) return line
    if (isSpare) return []
    found++
    const had = line.slice(start + key.length + separator.length)
    return start === 0 && alike(had.trim(), value.trim(), args.value_ignore_case) ? line : own + separator + value
  })
  const lacking = count < 0 ? Number(found === 0) : count - found
  const added = Array.from({ length: lacking }, () => key + separator + value)
  if (args.append_if_not_found) return [...result, ...added]
  return args.prepend_if_not_found ? [...added, ...result] : result
}

export const keyvalue = declareState({
  name: 'file.keyvalue',
  help: 'Set keys in a file of lines such as key=value. count lines of a key stay, or with -1 all. uncomment names the characters to take from before a key.',
  params,
  unsupported: 'search_only',
  plan(args, context) {
    const pairs = pairsOf(args)
    if (args.separator === '') throw new MusterError('usage', 'The separator cannot be empty.')
    return editLines(args, context, (lines) => pairs.reduce((all, pair) => withKey(all, pair, args), lines))
  },
})
