// The functions of `file` that search and change text.
import { existsSync } from 'node:fs'
import { constants, open } from 'node:fs/promises'
import { anything, flag, param, rest, text } from '../../functions/params.ts'
import { READ_BYTES } from '../../os/files/content.ts'
import { atEntry } from '../../os/files/held-directory.ts'
import { realPath } from '../../os/files/real-path.ts'
import { replaceFile } from '../../os/files/replace-file.ts'
import { pythonRegExp } from '../../value/python-regex.ts'
import { str } from '../../value/python-text.ts'
import type { Value } from '../../value/value.ts'
import { declare } from '../context.ts'
import { blockChange, blockParams, placementParams } from './block-edit.ts'
import { commentEdits } from './comment-edit.ts'
import { bounded, editText, encodingOf, readText, textOf } from './edit-text.ts'
import { changeLines, joinLines, lineEndOf, withLf } from './line-ends.ts'
import { absolutePath } from './path.ts'
import { flags, patternChange, patternParams, seesLineEnds } from './pattern-edit.ts'

const path = absolutePath()
const no = flag().default(false)
const show_changes = flag().default(true)
const backup = param('an ending, or False', false, (value) => (value ? str(value) : '')).default('.bak')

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
  (file, content) => replaceFile(file, content, { isEdit: true }),
)
export const append = writing('file.append', 'Add lines to the end of a file.', 'Wrote', appendLines)
export const prepend = writing('file.prepend', 'Add lines to the start of a file.', 'Prepended', (file, content) =>
  editText(file, { create: true }, (old) => withLf(content) + old),
)

/** Appends in place, since a program may have the file open as its log. */
async function appendLines(file: string, content: string): Promise<void> {
  const flags = constants.O_RDWR | constants.O_APPEND | constants.O_CREAT | constants.O_NOFOLLOW
  const handle = await atEntry(await realPath(file), (directory, name) => open(directory.at(name), flags))
  try {
    const { size } = await handle.stat()
    const read = async (start: number, length: number) =>
      (await handle.read(Buffer.alloc(length), 0, length, start)).buffer
    const head = size > 0 ? await read(0, Math.min(size, READ_BYTES)) : Buffer.of()
    const { mark, encode } = encodingOf(head)
    const newline = encode('\n')
    const isEnded = size === mark.length || (await read(size - newline.length, newline.length)).equals(newline)
    const added = withLf(isEnded ? content : `\n${content}`).replaceAll('\n', lineEndOf(textOf(head)))
    await handle.appendFile(encode(added)).catch(async (error) => {
      await handle.truncate(size).catch(() => {})
      throw error
    })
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
    const regex = pythonRegExp(pattern, { ...flags, multiline: flags.multiline || multiline })
    return bounded(() => regex.test(content) || (content.includes('\r\n') && regex.test(withLf(content))))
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
    ...patternParams,
    backup,
    dry_run: no,
    show_changes,
    ignore_if_missing: no,
    backslash_literal: no,
  },
  async run(args) {
    if (args.ignore_if_missing && !existsSync(args.path)) return false
    const diff = await editText(args.path, { ...args, seesLineEnds: seesLineEnds(args) }, patternChange(args))
    return args.show_changes ? diff : diff !== ''
  },
})

export const blockreplace = declare({
  name: 'file.blockreplace',
  help: 'Replace the lines between two markers, and return the diff.',
  params: { path, ...blockParams, backup, dry_run: no, show_changes, ...placementParams },
  async run(args) {
    const append_newline = args.append_newline ?? (args.content === '' ? false : undefined)
    const diff = await editText(args.path, args, blockChange(args.path, { ...args, append_newline }))
    return args.show_changes ? diff : diff !== ''
  },
})

const commenting = (fun: 'comment' | 'uncomment', help: string) =>
  declare({
    name: `file.${fun}`,
    help,
    params: { path, regex: text(), char: text().default('#'), backup },
    run: async ({ path, regex, char, backup }) =>
      (await editText(path, { backup }, (old) => changeLines(old, commentEdits(regex, char)[fun]))) || false,
  })

export const comment = commenting('comment', 'Comment out the lines that match, and return the diff.')
export const uncomment = commenting('uncomment', 'Uncomment the lines that would then match, and return the diff.')
