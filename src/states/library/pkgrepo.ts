// Package sources: one-line entries for apt, and sections of .repo files for dnf and yum.
import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import type { Arguments } from '../../core/declare.ts'
import { MusterError, nullIfMissing } from '../../core/errors.ts'
import { flag, keywords, listOf, text } from '../../core/params.ts'
import { str } from '../../core/python-text.ts'
import { isTruthy } from '../../core/truth.ts'
import type { Value } from '../../core/value.ts'
import { makeDirectories } from '../../modules/host/directories.ts'
import { operand, runTool } from '../../modules/host/program.ts'
import { replaceFile } from '../../modules/host/replace-file.ts'
import { declareState, type StateContext, type StateResult, unchanged } from '../declare.ts'
import { name as path } from './file/attributes.ts'
import { bytesOf } from './file/content.ts'
import { editLines } from './file/edit-file.ts'
import { locate } from './file/source.ts'
import { readLines, withEntry, wordsOf } from './text-file.ts'

const params = {
  name: text(),
  humanname: text().optional(),
  file: path.optional(),
  enabled: flag().optional(),
  disabled: flag().default(false),
  dist: text().optional(),
  comps: listOf(text()).optional(),
  architectures: listOf(text()).optional(),
  key_url: text().optional(),
  key_text: text().optional(),
  clean_file: flag().default(false),
  refresh: flag().default(true),
  refresh_db: flag().default(true),
  aptkey: flag().default(true),
  options: keywords(),
}

type RepoArguments = Arguments<typeof params>

const APT_LIST = '/etc/apt/sources.list'
const YUM_DIRECTORY = '/etc/yum.repos.d'

const usesYum = ({ session }: StateContext) => session.grains.get('os_family') === 'RedHat'

async function filesIn(directory: string, ending: string): Promise<string[]> {
  const names = (await readdir(directory).catch(nullIfMissing)) ?? []
  return names.filter((name) => name.endsWith(ending)).map((name) => join(directory, name))
}

async function filesWith(files: string[], matches: (line: string) => boolean): Promise<string[]> {
  const found = await Promise.all(files.map(async (file) => ((await readLines(file)).some(matches) ? file : [])))
  return found.flat()
}

function parseEntry(line: string) {
  const [, off, type, options = '', rest = ''] = /^\s*(#\s*)?(deb(?:-src)?)\s+(?:\[(.*?)\]\s*)?(.+)$/.exec(line) ?? []
  const [uri, dist, ...comps] = wordsOf(rest)
  return type && uri && dist ? { enabled: !off, type, options: wordsOf(options), uri, dist, comps } : null
}

type Entry = NonNullable<ReturnType<typeof parseEntry>>

function formatEntry({ enabled, type, options, uri, dist, comps }: Entry): string {
  return [enabled ? [] : '#', type, options.length > 0 ? `[${options.join(' ')}]` : [], uri, dist, comps]
    .flat()
    .join(' ')
}

const identity = ({ type, uri, dist, comps }: Entry) => [type, uri.replace(/\/$/, ''), dist, comps.toSorted()].join()
const meaning = (entry: Entry) => [identity(entry), entry.enabled, entry.options.toSorted()].join()

function entryTest(entry: Entry, by: (entry: Entry) => string): (line: string) => boolean {
  return (line) => [parseEntry(line)].some((other) => other && by(other) === by(entry))
}

function requireEntry(line: string): Entry {
  const entry = parseEntry(line)
  if (!entry) throw new MusterError('usage', "With apt, the name must be a line such as 'deb URL SUITE main'.")
  return entry
}

const aptFiles = async () => [APT_LIST, ...(await filesIn(`${APT_LIST}.d`, '.list'))]

async function installKey(file: string, { key_url, key_text }: RepoArguments, context: StateContext): Promise<void> {
  const source = key_url === undefined ? null : await locate(key_url, context)
  if (key_url !== undefined && source === null) throw new MusterError('failed', 'There is nothing at key_url.')
  const key = source === null ? Buffer.from(key_text ?? '') : await bytesOf({ path: source })
  // apt reads an armoured key only from a file that ends in .asc.
  const blocks = [...key.toString().matchAll(/-----BEGIN PGP PUBLIC KEY BLOCK-----.*?\n\s*\n([A-Za-z0-9+/\s]+)/gs)]
  const binary = Buffer.concat(blocks.map(([, body = '']) => Buffer.from(body, 'base64')))
  await makeDirectories(dirname(file))
  await replaceFile(file, blocks.length > 0 && !file.endsWith('.asc') ? binary : key, { mode: 0o644 })
}

async function manageApt(args: RepoArguments, context: StateContext): Promise<StateResult> {
  const entry = requireEntry(args.name)
  const options = args.architectures
    ? [...entry.options.filter((each) => !each.startsWith('arch=')), `arch=${args.architectures.join()}`]
    : entry.options
  const enabled = args.enabled ?? !args.disabled
  const wanted = { ...entry, options, enabled, dist: args.dist ?? entry.dist, comps: args.comps ?? entry.comps }
  const isIt = entryTest(wanted, identity)
  const name = args.file ?? (await filesWith(await aptFiles(), isIt))[0] ?? APT_LIST
  const edit = (each: StateContext) =>
    editLines({ name, create: true, makedirs: true }, each, (lines) => {
      const line = lines.find(entryTest(wanted, meaning)) ?? formatEntry(wanted)
      return args.clean_file ? [line] : withEntry(lines, isIt, line)
    })
  const keyring = options.find((each) => each.startsWith('signed-by=/'))?.slice('signed-by='.length)
  const isNew = (await edit({ ...context, test: true })).changes.size > 0
  if (!(args.key_url ?? args.key_text) || !(keyring ? !existsSync(keyring) : isNew)) return edit(context)
  const keyFile = keyring ?? `/etc/apt/trusted.gpg.d/${basename(name, '.list')}-${entry.uri.replace(/\W+/g, '_')}.gpg`
  if (!context.test) await installKey(keyFile, args, context)
  const { changes } = await edit(context)
  const comment = `The source and its key ${context.test ? 'would be ' : ''}configured`
  return { result: context.test ? null : true, comment, changes: changes.set('key', keyFile) }
}

/** Where a section's lines begin and end. */
function sectionOf(lines: string[], id: string): [start: number, end: number] | null {
  const start = lines.findIndex((line) => line.trim() === `[${id}]`)
  const end = lines.findIndex((line, index) => index > start && line.startsWith('['))
  return start < 0 ? null : [start, end < 0 ? lines.length : end]
}

const yumFilesWith = async (id: string) =>
  filesWith(await filesIn(YUM_DIRECTORY, '.repo'), (line) => line.trim() === `[${id}]`)

async function manageYum(args: RepoArguments, context: StateContext): Promise<StateResult> {
  const settings = new Map<Value, Value>([
    ['name', args.humanname ?? args.name],
    ...args.options,
    ['enabled', args.enabled ?? !args.disabled],
  ])
  settings.delete('comments')
  const name = (await yumFilesWith(args.name))[0] ?? args.file ?? join(YUM_DIRECTORY, `${args.name}.repo`)
  return editLines({ name, create: true, makedirs: true }, context, (lines) => {
    const [start, end] = sectionOf(lines, args.name) ?? [lines.length, lines.length]
    let section = start < end ? lines.slice(start, end) : [`[${args.name}]`]
    for (const [key, value] of settings) {
      const line = `${str(key)}=${typeof value === 'boolean' ? Number(value) : [value].flat().map(str).join(' ')}`
      const same = section.find((each) => each.replace(/\s*=\s*/, '=') === line)
      section = withEntry(section, (each) => each.split('=')[0]?.trim() === key, same ?? line)
    }
    return lines.toSpliced(start, end - start, ...section)
  })
}

export const managed = declareState({
  name: 'pkgrepo.managed',
  help: 'Add a package source. With dnf, any further argument becomes a key of its section.',
  params,
  unsupported: 'ppa ppa_auth copr keyid keyids keyserver consolidate signedby',
  async run(args, context) {
    if (!usesYum(context) && isTruthy(args.options.get('baseurl')))
      throw new MusterError('usage', 'baseurl is for dnf and yum, and this host uses apt.')
    const result = await (usesYum(context) ? manageYum : manageApt)(args, context)
    if (result.result && result.changes.size > 0) {
      context.memory.packageListsAreFresh = args.refresh && args.refresh_db && !usesYum(context)
      if (context.memory.packageListsAreFresh) await context.session.call('pkg.refresh_db')
    }
    return result
  },
})

export const absent = declareState({
  name: 'pkgrepo.absent',
  help: 'Remove a package source, and with it the key keyid from apt.',
  params: { name: text(), keyid: text().optional() },
  unsupported: 'ppa ppa_auth copr keyid_ppa',
  async run({ name, keyid }, context) {
    const isIt = usesYum(context) ? null : entryTest(requireEntry(name), identity)
    let result = unchanged('The source is absent')
    for (const file of await (isIt ? filesWith(await aptFiles(), isIt) : yumFilesWith(name))) {
      result = await editLines({ name: file }, context, (lines) => {
        const [start, end] = sectionOf(lines, name) ?? [0, 0]
        return isIt ? lines.filter((line) => !isIt(line)) : lines.toSpliced(start, end - start)
      })
      context.memory.packageListsAreFresh = false
    }
    if (keyid && isIt && result.result && result.changes.size > 0)
      await runTool(['apt-key', 'del', operand(keyid, "key's id")], context.session.host)
    return result
  },
})
