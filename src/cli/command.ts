// A command is one declaration, from which parsing, help and completion follow.
import yargs, { type InferredOptionTypes } from 'yargs'
import { MusterError } from '../base/errors.ts'
import { EXIT } from './exit-status.ts'
import { notice, writeOut } from './terminal.ts'
import { type Given, type OptionSpecs, partOptions, spellingsOf } from './words.ts'

// yargs has had this since 17.7, and its type definitions lack it.
declare module 'yargs' {
  interface Argv<T> {
    usageConfiguration(configuration: { 'hide-types': boolean }): Argv<T>
  }
}

export type OptionValues<Specs extends OptionSpecs> = InferredOptionTypes<Specs>

interface Declaration<Specs extends OptionSpecs> {
  /** Such as `job show`. */
  name: string
  /** The words that follow the name. Those in brackets are optional, and `...` stands for any number. */
  words: string
  /** Set if options change which words the command needs, so that `run` must check them. */
  checksWords?: true
  summary: string
  details?: string
  options: Specs
  examples: [line: string, meaning: string][]
  /** Resolves to the exit status. */
  run(options: ReturnType<typeof parse<Specs>>, words: string[]): Promise<number>
}

export interface Command {
  name: string
  words: string
  summary: string
  options: OptionSpecs
  /** `named` is false where the line leaves out the command's name, as it may with `exec`. */
  run(argv: string[], named: boolean): Promise<number>
}

const DASHED_ARGUMENT = " An argument that begins with '-' goes after '--'."

const group = 'General:'

const standardOptions = {
  help: { group, type: 'boolean', alias: 'h', describe: 'Show this help' },
  version: { group, type: 'boolean', describe: "Show muster's version" },
  'versions-report': {
    group,
    type: 'boolean',
    alias: 'V',
    describe: 'Show the versions of muster and what it runs on',
  },
} as const

export function command<const Specs extends OptionSpecs>(declaration: Declaration<Specs>): Command {
  const specs: OptionSpecs = { ...declaration.options, ...standardOptions }
  return {
    ...declaration,
    options: specs,
    async run(argv, named) {
      const { options, words } = partOptions(argv, specs)
      const has = (name: string) => options.some((option) => option.name === name)
      if (has('help')) return show(await helpFor(declaration))
      if (has('version')) return show((await import('./versions.ts')).version())
      if (has('versions-report')) return show(await (await import('./versions.ts')).versionsReport())

      for (const option of options) await checkOption(option, specs, declaration.name)
      // Declaring an option to yargs is slow, and none has a default, so only those that were given are declared.
      const used = { ...declaration.options }
      for (const name of Object.keys(used)) if (!has(name)) Reflect.deleteProperty(used, name)
      const values = parse(declaration.name, used, plainly(options, specs))
      const own = words.slice(named ? declaration.name.split(' ').length : 0)
      if (!declaration.checksWords) checkWords(own, declaration)
      return declaration.run(values, own)
    },
  }
}

/** Null where the option was not given. */
export function readOption<Name extends string, T>(
  options: { [name in NoInfer<Name>]: string | undefined },
  name: Name,
  parse: (text: string, what: string) => T,
): T | null {
  const text = options[name]
  return text === undefined ? null : parse(text, `--${name}`)
}

export function usageError(problem: string, commandName: string): MusterError {
  return new MusterError('usage', `${problem} See: muster ${commandName} --help`)
}

function show(text: string): number {
  writeOut(`${text}\n`)
  return EXIT.ok
}

export function baseParser() {
  return yargs()
    .scriptName('muster')
    .detectLocale(false)
    .help(false)
    .version(false)
    .wrap(null)
    .usageConfiguration({ 'hide-types': true })
    .parserConfiguration({ 'boolean-negation': false, 'camel-case-expansion': false, 'parse-numbers': false })
}

function parse<Specs extends OptionSpecs>(name: string, options: Specs, argv: string[]) {
  return baseParser()
    .options(options)
    .fail((message) => {
      throw usageError(`${message.replace(/\s+/g, ' ').trim()}.`, name)
    })
    .parseSync(argv)
}

async function helpFor<Specs extends OptionSpecs>(declaration: Declaration<Specs>): Promise<string> {
  const { name, words, summary, details, examples } = declaration
  const usage = `Usage: muster ${name} [OPTIONS] ${words}`.trimEnd()
  return baseParser()
    .options({ ...declaration.options, ...standardOptions })
    .usage([usage, `${summary}.`, ...(details ? [details] : [])].join('\n\n'))
    .epilogue(formatExamples(examples))
    .getHelp()
}

export function formatExamples(examples: [line: string, meaning: string][]): string {
  return ['Examples:', ...examples.map(([line, meaning]) => `  # ${meaning}\n  ${line}`)].join('\n')
}

async function checkOption({ spelling, name, value }: Given, specs: OptionSpecs, commandName: string): Promise<void> {
  const spec = name === undefined ? undefined : specs[name]
  if (!spec) {
    const { didYouMean } = await import('../base/nearest.ts')
    const hint = didYouMean(spelling, [...spellingsOf(specs).keys()]) || DASHED_ARGUMENT
    throw usageError(`unknown option ${spelling}.${hint}`, commandName)
  }
  if (spec.refused) throw new MusterError('usage', `${spelling} is not supported: ${spec.refused}.`)
  if (spec.type === 'string' && value === undefined) throw usageError(`${spelling} needs a value.`, commandName)
  if (spec.type === 'boolean' && value !== undefined) throw usageError(`${spelling} takes no value.`, commandName)
  if (spec.choices && !spec.choices.includes(value)) {
    const hint = spelling.startsWith('--') ? '' : DASHED_ARGUMENT
    throw usageError(`${spelling}: '${value}' is not one of ${spec.choices.join(', ')}.${hint}`, commandName)
  }
  if (spec.ignored) notice(`${spelling} has no effect: ${spec.ignored}.`)
}

/** Each option in the one form that yargs cannot misread. The last use of an option wins, unless it takes a list. */
function plainly(options: Given[], specs: OptionSpecs): string[] {
  return options
    .filter(
      ({ name = '' }, index) => specs[name]?.array || options.findLastIndex((last) => last.name === name) === index,
    )
    .map(({ name, value }) => (value === undefined ? `--${name}` : `--${name}=${value}`))
}

function checkWords(given: string[], { name, words }: { name: string; words: string }): void {
  const slots = words.split(' ').filter(Boolean)
  const missing = slots.filter((slot) => !slot.startsWith('['))[given.length]
  if (missing) throw usageError(`${missing} is missing.`, name)
  if (given.length > slots.length && !words.includes('...')) {
    throw usageError(`'${given[slots.length]}' was not expected here.`, name)
  }
}
