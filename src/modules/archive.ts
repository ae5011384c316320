// Archives, by the host's own tar, gzip, zip and unzip.
import { homedir } from 'node:os'
import { listOf, text } from '../core/params.ts'
import { declare, type FunctionContext } from './context.ts'
import { absolutePath } from './file/path.ts'
import { prepareLaunch, splitWords } from './host/command-line.ts'
import { runProcess } from './host/process.ts'
import { lines, operand, optionsOf, runTool, toolError } from './host/program.ts'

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
    await archiver(
      ['unzip', '-o', '-q', ...splitWords(args.options), args.zip_file, '-d', args.dest, ...excluded],
      args,
      context,
    )
    return lines(await runTool(['unzip', '-Z1', args.zip_file, ...excluded], context))
  },
})

export const cmdZip = declare({ ...zip, name: 'archive.cmd_zip', help: 'The same as archive.zip.' })
export const cmdUnzip = declare({ ...unzip, name: 'archive.cmd_unzip', help: 'The same as archive.unzip.' })

export const list = declare({
  name: 'archive.list',
  help: 'List the paths in a tar or zip file.',
  params: { name: absolutePath(), archive_format: text().optional() },
  async run({ name, archive_format }, context) {
    const isZip = archive_format ? archive_format === 'zip' : /\.(zip|jar|war)$/i.test(name)
    return lines(await runTool(isZip ? ['unzip', '-Z1', name] : ['tar', '-tf', name], context)).sort()
  },
})
