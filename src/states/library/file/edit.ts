// The states that change a part of a file.

import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, text } from '../../../functions/params.ts'
import { blockChange, blockParams, placementParams } from '../../../modules/file/block-edit.ts'
import { commentEdits } from '../../../modules/file/comment-edit.ts'
import * as functions from '../../../modules/file/edit.ts'
import { textOf } from '../../../modules/file/edit-text.ts'
import { joinLines } from '../../../modules/file/line-ends.ts'
import { patternChange, seesLineEnds } from '../../../modules/file/pattern-edit.ts'
import { pythonRegExp } from '../../../value/python-regex.ts'
import { str } from '../../../value/python-text.ts'
import type { Value } from '../../../value/value.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { name } from './attributes.ts'
import { bytesOf } from './content.ts'
import { editFile, editLines } from './edit-file.ts'
import { oneOrMore, sourceContent, sourceParams } from './source.ts'

const no = flag().default(false)
const { path: _path, dry_run: _dryRun, ...replaceParams } = functions.replace.params
const { backup, show_changes } = replaceParams

export const replace = declareState({
  name: 'file.replace',
  help: 'Replace the matches of a Python regular expression.',
  params: { name, ...replaceParams, bufsize: text().optional() },
  plan(args, context) {
    const [change, changeAll] = [patternChange(args), patternChange({ ...args, count: 0 })]
    const substitute = patternChange({ ...args, append_if_not_found: false, prepend_if_not_found: false })
    // With count, each run takes the next matches. And what was added may itself be replaced, once.
    const converges = (after: string, before: string) => {
      if (args.count === 0 && substitute(before) !== before) return false
      const last = changeAll(after)
      return changeAll(last) === last
    }
    return editFile({ ...args, converges, seesLineEnds: seesLineEnds(args) }, context, change)
  },
})

const textParams = { name, ...sourceParams, sources: oneOrMore().optional() }

/** The texts of the sources, or else those given. */
async function textsOf(args: Arguments<typeof textParams>, given: Value[], context: StateContext): Promise<string[]> {
  if (args.source && args.sources) throw new MusterError('usage', 'Give only one of source and sources.')
  const sources = args.sources?.map((each) => [each]) ?? (args.source ? [args.source] : [])
  if (sources.length === 0) return given.map(str)
  // Here Salt takes a source for a template unless it is told otherwise.
  const template = args.template || !context.chunk.args.has('template')
  const contents = await Promise.all(sources.map((source) => sourceContent({ ...args, source, template }, context)))
  return (await Promise.all(contents.map(bytesOf))).map(textOf)
}

const linesOf = (block: string) => block.replace(/\r?\n$/, '').split(/\r?\n/)

/** Whether a line consists of these words, with any white space or none around them. */
function spells(line: string, words: string[]): boolean {
  let rest = line.trim()
  for (const word of words) {
    if (!rest.startsWith(word)) return false
    rest = rest.slice(word.length).trimStart()
  }
  return rest === ''
}

function isFoundAsPattern(block: string, lines: string[]): boolean {
  try {
    return pythonRegExp(block, { multiline: true }).test(joinLines(lines))
  } catch {
    return false
  }
}

/**
 * The lines of each block that the file lacks. A block is there if its lines are, in a row. Where white space counts,
 * Salt also takes it for a regular expression.
 */
function lacking(blocks: string[], lines: string[], ignoreWhitespace: boolean): string[] {
  const counts = (line: string) => !ignoreWhitespace || line.trim() !== ''
  const present = lines.filter(counts)
  const isThere = (block: string[]) => {
    const tests = block.filter(counts).map((own) => {
      const words = own.trim().split(/\s+/)
      return (line?: string) => line !== undefined && (ignoreWhitespace ? spells(line, words) : line === own)
    })
    return (
      tests.length === 0 || present.some((_, start) => tests.every((fits, offset) => fits(present[start + offset])))
    )
  }
  return blocks
    .filter((block) => block !== '' && (ignoreWhitespace || !isFoundAsPattern(block, lines)))
    .map(linesOf)
    .filter((block) => !isThere(block))
    .flat()
}

const additionParams = { ...textParams, text: oneOrMore().default([]), makedirs: no }

export const append = declareState({
  name: 'file.append',
  help: 'Add text to the end of a file, unless it is in the file already.',
  params: { ...additionParams, ignore_whitespace: flag().default(true) },
  unsupported: 'source_hashes',
  async plan(args, context) {
    const blocks = await textsOf(args, args.text, context)
    let count = 0
    const wording = () => count > 0 && `Appended ${count} lines to ${args.name}`
    return editLines({ ...args, create: true, wording }, context, (lines) => {
      const added = lacking(blocks, lines, args.ignore_whitespace)
      count ||= added.length
      return [...lines, ...added]
    })
  },
})

export const prepend = declareState({
  name: 'file.prepend',
  help: 'Add text to the start of a file, unless it is in the file already; with header, unless it starts the file.',
  params: { ...additionParams, header: no },
  unsupported: 'source_hashes',
  async plan(args, context) {
    const blocks = await textsOf(args, args.text, context)
    return editLines({ ...args, create: true }, context, (lines) => {
      if (!args.header) return [...lacking(blocks, lines, true), ...lines]
      const header = blocks.flatMap(linesOf)
      return header.every((line, index) => line === lines[index]) ? lines : [...header, ...lines]
    })
  },
})

/** The lines of the accumulators that this state requires, or else of all that the file has. */
function accumulatedFor(file: string, { memory, required }: StateContext): string[] {
  const all = [...(memory.accumulated.get(file) ?? [])]
  const own = all.filter(([name]) => required.some((chunk) => chunk.fun === 'accumulated' && chunk.name === name))
  return (own.length > 0 ? own : all).flatMap(([, lines]) => lines)
}

export const blockreplace = declareState({
  name: 'file.blockreplace',
  help: 'Manage the lines between two markers.',
  params: { ...textParams, ...blockParams, ...placementParams, backup, show_changes },
  unsupported: 'source_hashes',
  async plan(args, context) {
    const own = [...(args.content ? [args.content] : []), ...accumulatedFor(args.name, context)].join('\n')
    const content = own + (await textsOf(args, [], context)).join('')
    const leads = new Set<string>()
    const plan = await editFile(args, context, blockChange(args.name, { ...args, content }, leads))
    for (const lead of leads) context.note(`The '${lead}' before the end marker is kept, as it makes that a comment`)
    return plan
  },
})

const commentParams = { name, regex: text(), char: text().default('#'), backup, ignore_missing: no }

const commenting = (fun: 'comment' | 'uncomment', help: string) =>
  declareState({
    name: `file.${fun}`,
    help,
    params: commentParams,
    plan(args, context) {
      let isFound = false
      const edits = commentEdits(args.regex, args.char)
      const verb = fun === 'comment' ? 'Commented' : 'Uncommented'
      const wording = (isEdited: boolean) =>
        isFound && `${isEdited ? `${verb} lines successfully` : `Pattern already ${fun}ed`} in ${args.name}`
      return editLines({ ...args, ignore_if_missing: args.ignore_missing, wording }, context, (lines) => {
        isFound = edits.finds(lines)
        if (!args.ignore_missing && !isFound)
          throw new MusterError('failed', `No line of ${args.name} matches the regex.`)
        return edits[fun](lines)
      })
    },
  })

export const comment = commenting('comment', 'Comment out the lines that match.')
export const uncomment = commenting('uncomment', 'Uncomment the lines that would then match.')
