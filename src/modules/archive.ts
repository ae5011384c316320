// Archives, by the host's own tar, gzip, zip and unzip.
import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { globToRegExp } from '../base/glob.ts'
import { textIfUtf8 } from '../base/text-if-utf8.ts'
import { listOf, oneOfAnyCase, text } from '../functions/params.ts'
import { makeDirectories } from '../os/files/directories.ts'
import { decodeRaw, encodeRaw } from '../os/files/raw-bytes.ts'
import { realPath } from '../os/files/real-path.ts'
import { prepareLaunch, splitWords } from '../os/processes/command-line.ts'
import { runProcess } from '../os/processes/process.ts'
import { lines, operand, optionsOf, runTool, toolError } from '../os/processes/program.ts'
import { extract, formatOf, readArchive } from './archive/extract.ts'
import { unescaped } from './archive/tar.ts'
import { zipEntries } from './archive/zip.ts'
import { declare, type FunctionContext } from './context.ts'
import { absolutePath } from './file/path.ts'

const around = { cwd: absolutePath().optional(), runas: text().optional() }
const options = text().default('')

async function archiver(argv: string[], { cwd, runas }: { cwd?: string; runas?: string }, context: FunctionContext) {
  const done = await runProcess(await prepareLaunch({ argv }, { cwd, runas }, context), { mergeStderr: true }, context)
  const stdout = done.stdout.toString()
  if (done.retcode !== 0) throw toolError(argv, { retcode: done.retcode, stdout, stderr: '' })
  return [...lines(stdout), ...(done.droppedBytes > 0 ? ['[muster: the rest of the listing was cut]'] : [])]
}

/** Expands globs as a shell does. Each pattern is an argument, and never part of the script. */
async function expanded(sources: string[], cwd: string | undefined, context: FunctionContext): Promise<string[]> {
  const names = sources.map((source) => operand(source, 'path'))
  if (process.platform === 'win32' || !names.some((name) => /[*?[]/.test(name))) return names
  const found = await runTool(['/bin/sh', '-c', 'IFS=; printf "%s\\0" $@', 'sh', ...names], context, {
    cwd: cwd ?? homedir(),
  })
  return found
    .split('\0')
    .filter(Boolean)
    .map((name) => (name.startsWith('-') ? `./${name}` : name))
}

/** A name that is not UTF-8 stays bytes. */
const asListed = (name: string) => textIfUtf8(encodeRaw(name))

/** The directory that tar's options extract to, and the other options. Null if the options do not extract files. */
function extraction(words: string[]): { directory?: string; options: string[] } | null {
  const has = (letters: RegExp, name: RegExp) =>
    words.some(
      (word, index) =>
        name.test(word) || ((index === 0 ? /^-?[a-z]+$/i : /^-[a-z]+$/i).test(word) && letters.test(word)),
    )
  if (!has(/x/, /^--(extract|get)$/) || has(/O/, /^--to-(stdout|command)/)) return null
  const parts = words.flatMap((word) => /^(-C|--directory)=?(.+)$/s.exec(word)?.slice(1) ?? word)
  const at = parts.findIndex((word) => word === '-C' || word === '--directory')
  return at < 0 ? { options: parts } : { directory: parts[at + 1], options: parts.toSpliced(at, 2) }
}

export const tar = declare({
  name: 'archive.tar',
  help: 'Run tar with options such as czf or xf, and return the lines that it prints.',
  params: {
    options: text(),
    tarfile: text(),
    sources: listOf(text()).default([]),
    dest: absolutePath().optional(),
    ...around,
  },
  async run(args, context) {
    // As another user, tar can reach only what that user can. Windows has no GNU tar.
    const wanted = args.runas || process.platform === 'win32' ? null : extraction(splitWords(args.options))
    if (wanted) {
      const from = args.cwd ?? homedir()
      const options = [...wanted.options, ...args.sources.map((source) => operand(source, 'path'))]
      const archive = await readArchive({ file: resolve(from, args.tarfile), format: 'tar', options }, context)
      const printed = await extract(
        archive,
        await realPath(resolve(from, args.dest ?? wanted.directory ?? '.')),
        {},
        context,
      )
      return lines(printed).map((line) => textIfUtf8(unescaped(line)))
    }
    const sources = await expanded(args.sources, args.cwd, context)
    return archiver(
      ['tar', ...splitWords(args.options), args.tarfile, ...optionsOf({ '-C': args.dest }), ...sources],
      args,
      context,
    )
  },
})

export const gzip = declare({
  name: 'archive.gzip',
  help: 'Compress a file in place.',
  params: { sourcefile: absolutePath(), runas: around.runas, options },
  run: (args, context) => archiver(['gzip', ...splitWords(args.options), args.sourcefile], args, context),
})

export const gunzip = declare({
  name: 'archive.gunzip',
  help: 'Decompress a file in place.',
  params: { gzipfile: absolutePath(), runas: around.runas, options },
  run: (args, context) => archiver(['gzip', '-d', ...splitWords(args.options), args.gzipfile], args, context),
})

export const zip = declare({
  name: 'archive.zip',
  help: 'Make a zip file, and list what went in.',
  params: { zip_file: absolutePath(), sources: listOf(text()), ...around },
  async run(args, context) {
    const printed = await archiver(
      ['zip', '-r', args.zip_file, ...(await expanded(args.sources, args.cwd, context))],
      args,
      context,
    )
    return printed.map((line) => line.replace(/^\s*\w+: (.*) \(\w+ \d+%\)$/, '$1'))
  },
})

export const unzip = declare({
  name: 'archive.unzip',
  help: 'Extract a zip file into dest, and list what came out.',
  params: {
    zip_file: absolutePath(),
    dest: absolutePath(),
    excludes: listOf(text()).default([]),
    options,
    runas: around.runas,
  },
  async run(args, context) {
    const excluded = args.excludes.length > 0 ? ['-x', ...args.excludes] : []
    const options = splitWords(args.options)
    if (args.runas)
      await archiver(['unzip', '-o', '-q', ...options, args.zip_file, '-d', args.dest, ...excluded], args, context)
    else {
      const archive = await readArchive({ file: args.zip_file, format: 'zip', options, selection: excluded }, context)
      const dest = await realPath(args.dest)
      await makeDirectories(dest)
      await extract(archive, dest, {}, context)
    }
    const globs = args.excludes.map(globToRegExp)
    const names = (await zipEntries(args.zip_file)).map(({ name }) => name)
    return names.filter((name) => !globs.some((glob) => glob.test(name))).map(asListed)
  },
})

export const cmdZip = declare({ ...zip, name: 'archive.cmd_zip', help: 'The same as archive.zip.' })
export const cmdUnzip = declare({ ...unzip, name: 'archive.cmd_unzip', help: 'The same as archive.unzip.' })

export const list = declare({
  name: 'archive.list',
  help: 'List the paths in a tar or zip file.',
  params: { name: absolutePath(), archive_format: oneOfAnyCase('tar', 'zip').optional() },
  async run({ name, archive_format }, context) {
    const decode = (bytes: Buffer) => bytes.toString('latin1')
    const names =
      (archive_format ?? (await formatOf(name))) === 'zip'
        ? (await zipEntries(name)).map((entry) => entry.name)
        : lines(await runTool(['tar', '-tf', name], context, { decode })).map((line) => decodeRaw(unescaped(line)))
    return names.sort().map(asListed)
  },
})
