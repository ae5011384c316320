// Checks a call's arguments against a rule. Only the minion knows how it will parse a word, so every reading must pass.
import type { ArgumentRule, Permit } from '../config/permits.ts'
import type { Call } from '../protocol/job.ts'
import { readWord, splitKeyword } from '../render/word.ts'
import { str } from '../value/python-text.ts'
import { argumentsInOrder } from './bind.ts'

function readings(word: string): string[] {
  const value = readWord(word)
  return typeof value === 'boolean' && /^\w+$/.test(word) ? [str(value)] : [word, str(value)]
}

function fits(pattern: RegExp | null, texts: string[] | undefined): boolean {
  return texts !== undefined && texts.length > 0 && texts.every((text) => pattern?.test(text) ?? true)
}

export function fitsArguments(permit: Permit, call: Call): boolean {
  return permit.arguments?.some((rule) => keepsTo(rule, call)) ?? true
}

function keepsTo(rule: ArgumentRule, call: Call): boolean {
  const [listed, kwargs] = argumentsInOrder(call)
  const keywords = listed.map((given) => ('word' in given ? splitKeyword(given.word) : null))
  // A KEY=VALUE may be a keyword or a positional argument, so every position from there on is uncertain.
  const doubtful = keywords.findIndex((keyword) => keyword !== null)
  const places = listed
    .slice(0, doubtful < 0 ? undefined : doubtful)
    .map((given) => ('word' in given ? readings(given.word) : [str(given.value)]))
  const named = (key: string): string[] => [
    ...keywords.flatMap((keyword) => (keyword?.[0] === key ? readings(keyword[1]) : [])),
    ...[...kwargs].flatMap(([name, value]) => (str(name) === key ? [str(value)] : [])),
  ]
  const keys = [...keywords.flatMap((keyword) => keyword?.[0] ?? []), ...[...kwargs.keys()].map(str)]
  const hasOthers =
    keywords.filter((keyword) => keyword === null).length > rule.args.length ||
    keys.some((key) => !rule.kwargs.some(([listed]) => listed === key))
  return (
    (rule.allowsOthers || !hasOthers) &&
    rule.args.every((pattern, place) => fits(pattern, places[place])) &&
    rule.kwargs.every(([key, pattern]) => fits(pattern, named(key)))
  )
}
