// The functions of `file` that search and change text.
import { existsSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { MusterError } from '../../core/errors.ts'
import { anything, flag, integer, param, rest, text } from '../../core/params.ts'
import { pythonRegExp, substitute } from '../../core/python-regex.ts'
import { str } from '../../core/python-text.ts'
import type { Value } from '../../core/value.ts'
import { declare } from '../context.ts'
import { replaceFile } from '../host/replace-file.ts'
import { bounded, editText, readText } from './edit-text.ts'
import { joinLines } from './line-edit.ts'
import { absolutePath } from './path.ts'

const path = absolutePath()
const no = flag().default(false)
const show_changes = flag().default(true)
const backup = param('an ending, or False', false, (value) => (value ? str(value) : '')).default('.bak')

const FLAG_BITS: Record<string, number> = {
  I: 2,
  IGNORECASE: 2,
  M: 8,
  MULTILINE: 8,
  S: 16,
  DOTALL: 16,
  U: 32,
  UNICODE: 32,
  X: 64,
  VERBOSE: 64,
}

const flags = param("Python's flags, as a number or a list of names", false, (value) => {
  const bits = [value]
    .flat()
    .map((each) => (typeof each === 'bigint' ? Number(each) : FLAG_BITS[str(each).toUpperCase()]))
  if (!bits.every((bit) => bit !== undefined)) return undefined
  const has = (wanted: number) => bits.some((bit) => bit & wanted)
  return { ignoreCase: has(2), multiline: has(8), dotAll: has(16), verbose: has(64) }
}).default(8)

const ended = (content: string) => (content === '' || content.endsWith('\n') ? content : `${content}\n`)

const lineParams = { path, lines: rest(text()), args: anything().optional() }
const linesOf = ({ lines, args }: { lines: string[]; args: Value | undefined }) =>
  args === undefined ? lines : [args].flat().map(str)

const writing = (
  name: string,
  help: string,
  verb: string,
  write: (path: string, content: string) => Promise<unknown>,
) =>
  declare({
    name,
    help,
    params: lineParams,
    async run(args) {
      await write(args.path, joinLines(linesOf(args)))
      return `${verb} ${linesOf(args).length} lines to "${args.path}"`
    },
  })

export const write = writing(
  'file.write',
  'Replace a file with these lines, keeping its owner and mode.',
  'Wrote',
  (file, content) => replaceFile(file, content),
)
export const append = writing('file.append', 'Add lines to the end of a file.', 'Wrote', appendLines)
export const prepend = writing('file.prepend', 'Add lines to the start of a file.', 'Prepended', (file, content) =>
  editText(file, { create: true }, (old) => content + old),
)

/** In place, since a program may have the file open as its log. */
async function appendLines(file: string, content: string): Promise<void> {
  const handle = await open(file, 'a+')
  try {
    const { size } = await handle.stat()
    const isEnded = size === 0 || (await handle.read(Buffer.alloc(1), 0, 1, size - 1)).buffer.toString() === '\n'
    await handle.appendFile(isEnded ? content : `\n${content}`)
  } finally {
    await handle.close()
  }
}

export const search = declare({
  name: 'file.search',
  help: 'Return whether a Python regular expression matches in a file.',
  params: { path, pattern: text(), flags, ignore_if_missing: no, multiline: no },
  async run({ path, pattern, flags, ignore_if_missing, multiline }) {
    if (ignore_if_missing && !existsSync(path)) return false
    const content = await readText(path)
    return bounded(() => pythonRegExp(pattern, { ...flags, multiline: flags.multiline || multiline }).test(content))
  },
})

export const contains = declare({
  name: 'file.contains',
  help: 'Return whether a file holds this text.',
  params: { path, text: text() },
  run: async ({ path, text }) => existsSync(path) && (await readText(path)).includes(text.trim()),
})

export const replace = declare({
  name: 'file.replace',
  help: 'Replace the matches of a Python regular expression in a file, and return the diff.',
  params: {
    path,
    pattern: text(),
    repl: text(),
    count: integer().default(0),
    flags,
    append_if_not_found: no,
    prepend_if_not_found: no,
    not_found_content: text().optional(),
    backup,
    dry_run: no,
    show_changes,
    ignore_if_missing: no,
    backslash_literal: no,
  },
  async run(args) {
    if (args.ignore_if_missing && !existsSync(args.path)) return false
    const regex = pythonRegExp(args.pattern, args.flags)
    const template = args.backslash_literal ? args.repl.replaceAll('\\', '\\\\') : args.repl
    const diff = await editText(args.path, args, (old) => {
      const { text: changed, count } = substitute(regex, template, old, args.count)
      const addition = ended(args.not_found_content ?? args.repl)
      if (count > 0 || `\n${ended(old)}`.includes(`\n${addition}`)) return changed
      return args.prepend_if_not_found ? addition + old : args.append_if_not_found ? ended(old) + addition : old
    })
    return args.show_changes ? diff : diff !== ''
  },
})

export const blockreplace = declare({
  name: 'file.blockreplace',
  help: 'Replace the lines between two markers, and return the diff.',
  params: {
    path,
    marker_start: text().default('#-- start managed zone --'),
    marker_end: text().default('#-- end managed zone --'),
    content: text().default(''),
    append_if_not_found: no,
    prepend_if_not_found: no,
    backup,
    dry_run: no,
    show_changes,
  },
  async run({ path, marker_start, marker_end, content, ...options }) {
    const diff = await editText(path, options, (old) => {
      const start = old.indexOf(marker_start)
      if (start < 0) {
        const block = `${marker_start}\n${ended(content)}${marker_end}\n`
        if (options.prepend_if_not_found) return block + old
        if (options.append_if_not_found) return ended(old) + block
        throw new MusterError('failed', `${path} has no marked block. Add one with append_if_not_found=True.`)
      }
      const inside = old.indexOf('\n', start) + 1
      const end = inside > 0 ? old.indexOf(marker_end, inside) : -1
      if (end < 0) throw new MusterError('failed', `The marked block of ${path} has no end marker.`)
      return old.slice(0, inside) + ended(content) + old.slice(old.lastIndexOf('\n', end) + 1)
    })
    return options.show_changes ? diff : diff !== ''
  },
})

const commenting = (name: string, help: string, change: (line: string, char: string, regex: RegExp) => string) =>
  declare({
    name,
    help,
    params: { path, regex: text(), char: text().default('#'), backup },
    async run({ path, regex, char, backup }) {
      const pattern = pythonRegExp(regex)
      return (
        (await editText(path, { backup }, (old) => old.replace(/^.+$/gm, (line) => change(line, char, pattern)))) ||
        false
      )
    },
  })

export const comment = commenting(
  'file.comment',
  'Comment out the lines that match, and return the diff.',
  (line, char, regex) => (!line.trimStart().startsWith(char) && regex.test(line) ? char + line : line),
)

export const uncomment = commenting(
  'file.uncomment',
  'Uncomment the lines that would then match, and return the diff.',
  (line, char, regex) => {
    const bare = line.replace(char, '')
    return line.trimStart().startsWith(char) && regex.test(bare.trimStart()) ? bare : line
  },
)
