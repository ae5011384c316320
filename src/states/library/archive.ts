import { existsSync } from 'node:fs'
import { readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Arguments } from '../../core/declare.ts'
import { MusterError, nullIfMissing } from '../../core/errors.ts'
import { pathParts } from '../../core/files.ts'
import { flag, oneOf, param, text } from '../../core/params.ts'
import { str } from '../../core/python-text.ts'
import { digest } from '../../fleet/keys.ts'
import { splitWords } from '../../modules/host/command-line.ts'
import { makeDirectories } from '../../modules/host/directories.ts'
import { lines, runTool } from '../../modules/host/program.ts'
import { replaceFile } from '../../modules/host/replace-file.ts'
import { change, declareState, type StateContext, unchanged } from '../declare.ts'
import { type Attributes, drift, look, name, ownerParams, setAttributes, wantedAttributes } from './file/attributes.ts'
import { hashOf } from './file/content.ts'
import { oneOrMore, sourceContent, sourceParams } from './file/source.ts'

const no = flag().default(false)

const params = {
  name,
  ...sourceParams,
  source: oneOrMore(),
  source_hash_update: no,
  archive_format: oneOf('tar', 'zip').optional(),
  options: text().default(''),
  ...ownerParams,
  if_missing: name.optional(),
  enforce_toplevel: flag().default(true),
  overwrite: no,
  clean: no,
  keep_source: flag().default(true),
  keep: flag().default(true),
  trim_output: text().optional(),
  use_cmd_unzip: no,
  extract_perms: param('True', false, (value) => value === true || undefined).default(true),
}

type ArchiveArguments = Arguments<typeof params>

const NAMES_SHOWN = 100

/** tar finds the compression by itself, so only options that start with a dash matter to it. */
const optionsOf = ({ options }: ArchiveArguments) => splitWords(options).filter((word) => !/^[xvzjJaf]+$/.test(word))

/** Each path that extracting makes, as its parts. Throws for one that would leave the directory. */
async function members(file: string, isZip: boolean, args: ArchiveArguments, { session }: StateContext) {
  const listing = await runTool(
    isZip ? ['unzip', '-Z1', file] : ['tar', '--quoting-style=literal', '-tf', file],
    session.host,
  )
  const strip = Number(/--strip(?:-components)?[= ](\d+)/.exec(args.options)?.[1] ?? 0)
  const stripped = lines(listing).map((path) => pathParts(path.split('/').slice(strip).join('/')))
  return stripped.filter((parts) => parts.length > 0)
}

async function misowned(paths: string[], wanted: Attributes): Promise<string[]> {
  const found: string[] = []
  for (const path of wanted.user || wanted.group ? paths : []) {
    const stats = await look(path)
    if (stats && Object.keys(drift(stats, wanted)).length > 0) found.push(path)
  }
  return found
}

export const extracted = declareState({
  name: 'archive.extracted',
  help: 'Extract a tar or zip file into a directory, unless all that it holds is there.',
  params,
  unsupported: 'password list_options clean_parent force enforce_ownership_on skip_files_list_verify use_etag',
  async run(args, context) {
    const { host } = context.session
    if (args.if_missing && existsSync(args.if_missing)) return unchanged(`${args.if_missing} exists`)
    const content = await sourceContent({ ...args, template: false }, context)
    if (content instanceof Uint8Array) throw new MusterError('usage', 'An archive cannot be a template.')
    const isZip = args.archive_format
      ? args.archive_format === 'zip'
      : /\.(zip|jar|war)\b/i.test(str(args.source[0] ?? ''))
    const all = await members(content.path, isZip, args, context)
    const tops = new Set(all.map(([top = '']) => top))
    if (
      args.enforce_toplevel &&
      !args.options.includes('--strip') &&
      (tops.size > 1 || all.every((parts) => parts.length === 1))
    )
      throw new MusterError(
        'failed',
        'The archive has no single top directory. Allow that with enforce_toplevel: False.',
      )

    const paths = [...new Set([...tops, ...all.map((parts) => join(...parts))])].map((path) => join(args.name, path))
    const wanted = await wantedAttributes(args, undefined, context)
    const own = async () => {
      for (const path of await misowned(paths, wanted)) await setAttributes(path, wanted)
    }
    const note = join(host.settings.dataDir, 'extracted', digest(args.name, str(args.source)))
    const hash = args.source_hash_update ? await hashOf(content) : null
    const isStale = hash !== null && hash !== (await readFile(note, 'utf8').catch(nullIfMissing))
    if (!args.overwrite && !isStale && (await Promise.all(paths.map(look))).every(Boolean)) {
      if ((await misowned(paths, wanted)).length === 0) return unchanged(`All of the archive is in ${args.name}`)
      return change(context, [`The owner of the files in ${args.name}`, 'set'], { 'updated ownership': true }, own)
    }
    const changes = { extracted_files: all.slice(0, NAMES_SHOWN).map((parts) => parts.join('/')), count: all.length }
    return change(context, ['The archive', `extracted to ${args.name}`], changes, async () => {
      if (args.clean) for (const top of tops) await rm(join(args.name, top), { recursive: true, force: true })
      await makeDirectories(args.name)
      const unzip = ['unzip', '-o', '-q', ...optionsOf(args), content.path]
      await runTool(isZip ? unzip : ['tar', '-x', ...optionsOf(args), '-f', content.path], host, { cwd: args.name })
      await own()
      if (hash === null) return
      await makeDirectories(join(note, '..'))
      await replaceFile(note, hash)
    })
  },
})
