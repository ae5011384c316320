// From FUNCTION and its words to calls. The words stay text: only the minion knows the parameters' types.
import { MusterError } from '../base/errors.ts'
import type { Call } from '../protocol/job.ts'
import type { OptionValues } from './command.ts'

const group = 'Arguments:'

export const callOptions = {
  'no-parse': { group, type: 'string', array: true, describe: 'Keep the values of these keywords as text: KEY,...' },
  'args-separator': { group, type: 'string', describe: "What parts the arguments of a compound command (',')" },
  'args-stdin': { group, type: 'boolean', describe: 'Read further arguments from standard input, one a line' },
  doc: { group, type: 'boolean', alias: ['d', 'documentation'], describe: 'Show the help of a function or module' },
} as const

type CallOptions = OptionValues<typeof callOptions>

/** `fun` may be a compound command: several functions with commas between them. */
export async function readCalls(fun: string, given: string[], options: CallOptions): Promise<Call[]> {
  const words = options['args-stdin'] ? [...given, ...(await stdinLines())] : given
  const unparsed = (options['no-parse'] ?? []).flatMap((list) => String(list).split(',')).map((key) => key.trim())
  const functions = fun.split(',')
  if (functions.some((name) => name === '' || name.length > 200)) {
    throw new MusterError('usage', `'${fun.slice(0, 200)}' is not a function. Give MODULE.FUNCTION, such as test.ping.`)
  }
  const lists = functions.length > 1 ? partWords(words, options['args-separator'] || ',', functions.length) : [words]
  return functions.map((name, index) => ({ fun: name, words: lists[index] ?? [], unparsed, typed: null }))
}

async function stdinLines(): Promise<string[]> {
  const { text } = await import('node:stream/consumers')
  const lines = (await text(process.stdin)).split(/\r?\n/)
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines
}

/** Splits a compound command's words. A separator within a word counts only if too few stand alone. */
function partWords(words: string[], separator: string, count: number): string[][] {
  const standAlone = words.filter((word) => word === separator).length === count - 1
  const lists: string[][] = [[]]
  for (const word of words) {
    const pieces = standAlone && word !== separator ? [word] : word.split(separator)
    for (const [index, piece] of pieces.entries()) {
      if (index > 0) lists.push([])
      if (piece !== '' || pieces.length === 1) lists.at(-1)?.push(piece)
    }
  }
  if (lists.length === count) return lists
  throw new MusterError(
    'usage',
    `a compound command of ${count} functions needs ${count} lists of arguments, not ${lists.length}. ` +
      `Put '${separator}' between the lists, even empty ones: test.ping,test.echo ${separator} hi`,
  )
}
