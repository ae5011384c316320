// The states that change a part of a file.
import type { Arguments } from '../../../core/declare.ts'
import { MusterError } from '../../../core/errors.ts'
import { flag, text } from '../../../core/params.ts'
import { pythonRegExp } from '../../../core/python-regex.ts'
import { str } from '../../../core/python-text.ts'
import type { Value } from '../../../core/value.ts'
import * as functions from '../../../modules/file/edit.ts'
import { joinLines } from '../../../modules/file/line-edit.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { name } from './attributes.ts'
import { bytesOf } from './content.ts'
import { editLines, reportEdit } from './edit-file.ts'
import { oneOrMore, renderText, sourceContent, sourceParams } from './source.ts'

const no = flag().default(false)
const { path: _path, dry_run: _dryRun, ...replaceParams } = functions.replace.params
const { backup, show_changes } = replaceParams

export const replace = declareState({
  name: 'file.replace',
  help: 'Replace the matches of a Python regular expression.',
  params: { name, ...replaceParams, bufsize: text().optional() },
  run: (args, context) =>
    reportEdit(args, context, async () => {
      const call = { ...args, path: args.name, dry_run: context.test, show_changes: true }
      return String(await functions.replace.run(call, context.session.host))
    }),
})

const textParams = { name, ...sourceParams, sources: oneOrMore().optional() }

/** The texts of the sources, or else those given. */
async function textsOf(args: Arguments<typeof textParams>, given: Value[], context: StateContext): Promise<string[]> {
  const sources = args.sources?.map((each) => [each]) ?? (args.source ? [args.source] : [])
  if (sources.length === 0) return given.map(str)
  // Here Salt takes a source for a template unless it is told otherwise.
  const template = args.template || !context.chunk.args.has('template')
  const contents = await Promise.all(sources.map((source) => sourceContent({ ...args, source, template }, context)))
  return (await Promise.all(contents.map(bytesOf))).map(String)
}

const linesOf = (block: string) => block.replace(/\r?\n$/, '').split(/\r?\n/)

/** The lines of each block that the file lacks. A block is there if its lines are, in a row. */
function lacking(blocks: string[], lines: string[], ignoreWhitespace: boolean): string[] {
  const plain = (line: string) => (ignoreWhitespace ? line.replace(/\s+/g, '') : line)
  const joined = (all: string[]) =>
    `\n${all
      .map(plain)
      .filter((line) => line || !ignoreWhitespace)
      .join('\n')}\n`
  const present = joined(lines)
  return blocks
    .map(linesOf)
    .flatMap((block) => (joined(block) === '\n\n' || present.includes(joined(block)) ? [] : block))
}

const additionParams = { ...textParams, text: oneOrMore().default([]), makedirs: no }

export const append = declareState({
  name: 'file.append',
  help: 'Add text to the end of a file, unless it is in the file already.',
  params: { ...additionParams, ignore_whitespace: flag().default(true) },
  unsupported: 'source_hashes',
  async run(args, context) {
    const blocks = await textsOf(args, args.text, context)
    return editLines({ ...args, create: true }, context, (lines) => [
      ...lines,
      ...lacking(blocks, lines, args.ignore_whitespace),
    ])
  },
})

export const prepend = declareState({
  name: 'file.prepend',
  help: 'Add text to the start of a file, unless it is in the file already; with header, unless it starts the file.',
  params: { ...additionParams, header: no },
  unsupported: 'source_hashes',
  async run(args, context) {
    const blocks = await textsOf(args, args.text, context)
    return editLines({ ...args, create: true }, context, (lines) => {
      if (!args.header) return [...lacking(blocks, lines, true), ...lines]
      const header = blocks.flatMap(linesOf)
      return header.every((line, index) => line === lines[index]) ? lines : [...header, ...lines]
    })
  },
})

export const blockreplace = declareState({
  name: 'file.blockreplace',
  help: 'Manage the lines between two markers.',
  params: {
    ...textParams,
    marker_start: functions.blockreplace.params.marker_start,
    marker_end: functions.blockreplace.params.marker_end,
    content: text().default(''),
    append_if_not_found: no,
    prepend_if_not_found: no,
    append_newline: flag().optional(),
    backup,
    show_changes,
  },
  unsupported: 'source_hashes insert_before_match insert_after_match',
  async run(args, context) {
    const own = args.template
      ? await renderText({ file: 'content', text: args.content }, null, args, context)
      : args.content
    const accumulated = [...(context.memory.accumulated.get(args.name)?.values() ?? [])].flat()
    const blocks = [...(await textsOf(args, [own], context)), ...accumulated].filter(Boolean)
    // Salt's append_newline: True adds a line end even to content that has one.
    const last = args.append_newline && blocks.at(-1)?.endsWith('\n') ? '\n' : ''
    const content = joinLines(blocks.flatMap(linesOf)) + last
    return reportEdit(args, context, async () => {
      const call = { ...args, path: args.name, content, dry_run: context.test, show_changes: true }
      return String(await functions.blockreplace.run(call, context.session.host))
    })
  },
})

const commentParams = { name, regex: text(), char: text().default('#'), backup, ignore_missing: no }

function commenting({ regex, char, ...args }: Arguments<typeof commentParams>, wanted: boolean, context: StateContext) {
  const pattern = pythonRegExp(regex)
  const isComment = (line: string) => line.trimStart().startsWith(char)
  const isActive = (line: string) => !isComment(line) && pattern.test(line)
  const isDormant = (line: string) => isComment(line) && pattern.test(line.replace(char, '').trimStart())
  return editLines({ ...args, ignore_if_missing: args.ignore_missing }, context, (lines) => {
    if (!args.ignore_missing && !lines.some((line) => isActive(line) || isDormant(line) || pattern.test(line)))
      throw new MusterError('failed', `No line of ${args.name} matches the regex.`)
    if (wanted) return lines.map((line) => (isActive(line) ? char + line : line))
    return lines.some(isActive) ? lines : lines.map((line) => (isDormant(line) ? line.replace(char, '') : line))
  })
}

export const comment = declareState({
  name: 'file.comment',
  help: 'Comment out the lines that match.',
  params: commentParams,
  run: (args, context) => commenting(args, true, context),
})

export const uncomment = declareState({
  name: 'file.uncomment',
  help: 'Uncomment the lines that match, unless one is in force already.',
  params: commentParams,
  run: (args, context) => commenting(args, false, context),
})
