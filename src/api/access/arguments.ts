// Whether a call's arguments keep to a rule. Only the minion knows how it will read a word, so every reading must.
import type { ArgumentRule } from '../../core/access.ts'
import type { Call } from '../../core/job.ts'
import { str } from '../../core/python-text.ts'
import { typedArguments } from '../../modules/bind.ts'
import { readWord, splitKeyword } from '../../render/word.ts'

function readings(word: string): string[] {
  const value = readWord(word)
  return typeof value === 'boolean' && /^\w+$/.test(word) ? [str(value)] : [word, str(value)]
}

function fits(pattern: RegExp | null, texts: string[] | undefined): boolean {
  return texts !== undefined && texts.length > 0 && texts.every((text) => pattern?.test(text) ?? true)
}

export function keepsTo(rule: ArgumentRule, call: Call): boolean {
  const [args, kwargs] = typedArguments(call)
  const keywords = call.words.map(splitKeyword)
  // A KEY=VALUE may be a keyword or fill a place, so no place from there on is certain.
  const doubtful = keywords.findIndex((keyword) => keyword !== null)
  const places =
    doubtful < 0
      ? [...call.words.map(readings), ...args.map((value) => [str(value)])]
      : call.words.slice(0, doubtful).map(readings)
  const named = (key: string): string[] => [
    ...keywords.flatMap((keyword) => (keyword?.[0] === key ? readings(keyword[1]) : [])),
    ...[...kwargs].flatMap(([name, value]) => (str(name) === key ? [str(value)] : [])),
  ]
  return (
    rule.args.every((pattern, place) => fits(pattern, places[place])) &&
    rule.kwargs.every(([key, pattern]) => fits(pattern, named(key)))
  )
}
