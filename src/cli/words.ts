// Tells options from words before yargs sees either. By itself yargs would take `true` after a flag as that flag's
// value, take a last word `help` as a request for help, and not read `-b10%` as Salt does.
import type { Options } from 'yargs'

export interface OptionSpec extends Options {
  /** Makes the option's value optional: the next word is taken as its value only if it matches this. */
  optionalValue?: RegExp
  /** A Salt option that is accepted with this notice. */
  ignored?: string
  /** A Salt option that stops the command, for this reason. */
  refused?: string
}

export type OptionSpecs = Record<string, OptionSpec>

export interface Given {
  /** As it was typed, for messages. */
  spelling: string
  /** The option's main name, or undefined if there is no such option. */
  name: string | undefined
  /** Undefined for a flag, or where the line ended too soon. */
  value: string | undefined
}

/** Negative numbers and text such as `- a` are words. */
const OPTION = /^-(?:[A-Za-z]|-[^-\s])/

export function spellingsOf(specs: OptionSpecs): Map<string, string> {
  return new Map(
    Object.entries(specs).flatMap(([name, { alias = [] }]) =>
      [name, alias].flat().map((spelling) => [spelling.length > 1 ? `--${spelling}` : `-${spelling}`, name] as const),
    ),
  )
}

export function partOptions(argv: string[], specs: OptionSpecs): { options: Given[]; words: string[] } {
  const names = spellingsOf(specs)
  const rest = [...argv]
  const options: Given[] = []
  const words: string[] = []

  function take(spelling: string, attached: string | undefined): void {
    const name = names.get(spelling) ?? expand(spelling, names)
    const spec = name === undefined ? undefined : specs[name]
    let value = attached
    if (value === undefined && spec?.optionalValue) value = spec.optionalValue.test(rest[0] ?? '') ? rest.shift() : ''
    else if (value === undefined && spec?.type === 'string' && !names.has(rest[0] ?? '')) value = rest.shift()
    options.push({ spelling, name, value })
  }

  function takeLetters(letters: string): void {
    const spelling = `-${letters.charAt(0)}`
    const more = letters.slice(1)
    const name = names.get(spelling)
    if (name === undefined) take(`-${letters}`, undefined)
    else if (specs[name]?.type === 'string') take(spelling, more.replace(/^=/, '') || undefined)
    else {
      take(spelling, undefined)
      if (more) takeLetters(more)
    }
  }

  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === '--') words.push(...rest.splice(0))
    else if (!OPTION.test(word)) words.push(word)
    else if (!word.startsWith('--')) takeLetters(word.slice(1))
    else if (word.includes('=')) take(word.slice(0, word.indexOf('=')), word.slice(word.indexOf('=') + 1))
    else take(word, undefined)
  }
  return { options, words }
}

/** As in Salt, a long option may be cut short while it stays unique. */
function expand(spelling: string, names: Map<string, string>): string | undefined {
  const found = new Set([...names].filter(([full]) => full.startsWith(spelling)).map(([, name]) => name))
  return spelling.startsWith('--') && found.size === 1 ? [...found][0] : undefined
}
