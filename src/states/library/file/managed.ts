// The states that give a file its whole content.

import { isUtf8 } from 'node:buffer'
import type { Stats } from 'node:fs'
import { EOL } from 'node:os'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { anything, dict, flag, listOf, octal, oneOfAnyCase, text } from '../../../functions/params.ts'
import { splitLines } from '../../../render/jinja/text-methods.ts'
import { repr, str } from '../../../value/python-text.ts'
import { traverse } from '../../../value/traverse.ts'
import { type Dict, isDict, toDict, type Value } from '../../../value/value.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { merged } from '../../merge.ts'
import { unchanged } from '../../plan.ts'
import { deserialize, serialize as toText } from '../../serializers.ts'
import { name, ownerParams, parentParams, WINDOWS_ARGUMENTS, wantedAttributes, windowsParams } from './attributes.ts'
import { bytesOf, type Content, utf8Of } from './content.ts'
import { backupParam, existingFile, planFile } from './install.ts'
import { dropSources, oneOrMore, renderText, sourceContent, sourceParams, urlsOf } from './source.ts'
import { modeOrKeep, wantedMode } from './source-mode.ts'

const yes = flag().default(true)

const fileParams = {
  name,
  ...ownerParams,
  mode: octal().optional(),
  ...parentParams,
  create: yes,
  show_changes: yes,
  backup: backupParam,
  check_cmd: oneOrMore().optional(),
  tmp_dir: text().optional(),
  tmp_ext: text().optional(),
}

const managedParams = {
  ...fileParams,
  mode: modeOrKeep().optional(),
  ...sourceParams,
  contents: anything().optional(),
  contents_pillar: oneOrMore().optional(),
  contents_grains: oneOrMore().optional(),
  contents_newline: yes,
  contents_delimiter: text().default(':'),
  allow_empty: yes,
  replace: yes,
  follow_symlinks: yes,
  show_diff: yes,
  keep_source: yes,
  verify_ssl: yes,
  ...windowsParams,
}

type ManagedArguments = Arguments<typeof managedParams>

function lookUp(what: string, data: Dict, path: string, delimiter: string): Value {
  const found = traverse(data, path, delimiter)
  if (found === undefined) throw new MusterError('failed', `${what} ${path} does not exist.`)
  return found
}

function inlineValue(args: ManagedArguments, { session: { pillar, grains } }: StateContext): Value | undefined {
  const from = (what: string, data: Dict, paths: Value[] | undefined) => {
    const found = paths?.map((path) => lookUp(what, data, str(path), args.contents_delimiter))
    return found?.length === 1 ? found[0] : found?.flat().map(str).join(EOL)
  }
  return args.contents ?? from('Pillar', pillar, args.contents_pillar) ?? from('Grain', grains, args.contents_grains)
}

/** As in Salt, text is split into lines, and each gets this host's line end. So an empty item is no line. */
async function inlineContent(given: Value, args: ManagedArguments, context: StateContext): Promise<Content> {
  const parts = [given instanceof Uint8Array ? Buffer.from(given).toString() : given].flat()
  if (parts.length === 0) throw new MusterError('usage', "The contents are an empty list. For an empty file, give ''.")
  let body = parts.flatMap((part) => splitLines(str(part)).map((line) => line + EOL)).join('')
  if (body === '' && !args.allow_empty)
    throw new MusterError('failed', 'The contents are empty, and allow_empty is False.')
  if (!args.contents_newline) body = body.replace(/(?<![\r\n])[\r\n]+$/, '')
  return Buffer.from(args.template ? await renderText({ file: 'contents', text: body }, null, args, context) : body)
}

async function contentOf(args: ManagedArguments, old: Stats | null, context: StateContext): Promise<Content | null> {
  if (args.source?.length) return sourceContent(args, context, old?.isFile() ? args.name : undefined)
  const given = inlineValue(args, context)
  if (given === undefined) return null
  if (!(given instanceof Uint8Array) || (isUtf8(given) && !given.includes(0)))
    return inlineContent(given, args, context)
  if (isUtf8(given)) context.note('The contents are binary, so their line ends are kept as they are')
  return Buffer.from(given)
}

export const managed = declareState({
  name: 'file.managed',
  help: 'Give a file the content of a source, a template or a text, with an owner and a mode.',
  params: managedParams,
  unsupported: `attrs encoding encoding_errors selinux source_hash_sig signature use_etag ${WINDOWS_ARGUMENTS}`,
  async plan(args, context) {
    const origins = [args.source, args.contents, args.contents_pillar, args.contents_grains]
    if (origins.filter((origin) => origin !== undefined).length > 1)
      throw new MusterError('usage', 'Give only one of source, contents, contents_pillar and contents_grains.')
    const old = await existingFile(args.name, args.follow_symlinks)
    if (!old && !args.create) return unchanged(`File ${args.name} is not there, and create is False`)
    const wanted = await wantedAttributes(args, await wantedMode(args.mode, args.source ?? [], context), context)
    if (!args.keep_source) context.defer(() => dropSources(urlsOf(args), context))
    const content = old && !args.replace ? null : await contentOf(args, old, context)
    return planFile(content, wanted, { ...args, show_changes: args.show_changes && args.show_diff }, context)
  },
})

const format = oneOfAnyCase('json', 'yaml', 'plist')

const DEFAULT_OPTIONS = { json: { indent: 2, sort_keys: true }, yaml: { default_flow_style: false } }

export const serialize = declareState({
  name: 'file.serialize',
  help: 'Write data to a file as YAML, JSON or a property list.',
  params: {
    ...fileParams,
    dataset: anything().optional(),
    dataset_pillar: text().optional(),
    serializer: format.optional(),
    formatter: format.default('yaml'),
    serializer_opts: listOf(dict()).default([]),
    merge_if_exists: flag().default(false),
  },
  unsupported: 'encoding encoding_errors deserializer_opts',
  async plan(args, context) {
    const kind = args.serializer ?? args.formatter
    if (args.dataset_pillar && args.dataset !== undefined)
      throw new MusterError('usage', 'Give only one of dataset and dataset_pillar.')
    let data = args.dataset_pillar ? lookUp('Pillar', context.session.pillar, args.dataset_pillar, ':') : args.dataset
    if (data === undefined) throw new MusterError('usage', 'file.serialize needs dataset or dataset_pillar.')
    const old = await existingFile(args.name)
    if (!old && !args.create) return unchanged(`File ${args.name} is not there, and create is False`)
    const wanted = await wantedAttributes(args, args.mode, context)
    if (old && args.merge_if_exists) {
      const file = { path: args.name }
      const present =
        kind === 'plist'
          ? (await import('./plist.ts')).readPlist(await bytesOf(file))
          : (deserialize(kind, await utf8Of(file, args.name), args.name) ?? new Map())
      if (!isDict(present) || !isDict(data)) throw new MusterError('usage', 'merge_if_exists can merge only dicts.')
      data = merged(present, data)
      if (repr(data) === repr(present)) return planFile(null, wanted, args, context)
    }
    const given = new Map(args.serializer_opts.flatMap((each) => [...each]))
    if (kind === 'plist') {
      const { writePlist } = await import('./plist.ts')
      return planFile(writePlist(data, given, old && (await bytesOf({ path: args.name }))), wanted, args, context)
    }
    const options = new Map([...toDict(DEFAULT_OPTIONS[kind]), ...given])
    return planFile(Buffer.from(`${toText(kind, data, options)}\n`), wanted, args, context)
  },
})

export const accumulated = declareState({
  name: 'file.accumulated',
  help: "Collect lines for a later file.blockreplace of that file, or for its template's accumulator variable.",
  params: { name: text(), filename: name, text: oneOrMore() },
  plan({ name, filename, text }, { memory }) {
    const ofFile = memory.accumulated.get(filename) ?? new Map<string, string[]>()
    memory.accumulated.set(filename, ofFile.set(name, [...new Set([...(ofFile.get(name) ?? []), ...text.map(str)])]))
    return unchanged(`Accumulator ${name} of ${filename} has its text`)
  },
})
