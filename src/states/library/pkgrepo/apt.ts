// apt's sources, in .list and .sources files.
import { existsSync } from 'node:fs'
import { parse } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import { str } from '../../../value/python-text.ts'
import type { StateContext } from '../../declare.ts'
import type { Plan } from '../../plan.ts'
import { readLines } from '../text-file.ts'
import { type Entry, oneLine, otherComps, overlaps, parseEntry } from './apt-entry.ts'
import { installKey, keyIdOf, removeKey, TRUSTED } from './apt-keys.ts'
import { deb822 } from './deb822.ts'
import { combined, editSources, filesIn } from './files.ts'
import type { RepoArguments } from './params.ts'

const MAIN_LIST = '/etc/apt/sources.list'

type Found = Entry & { file: string }

const formatOf = (file: string) => (file.endsWith('.sources') ? deb822 : oneLine)

async function allEntries(more?: string): Promise<Found[]> {
  const files = new Set([more ?? [], MAIN_LIST, await filesIn(`${MAIN_LIST}.d`, '.list', '.sources')].flat())
  const read = async (file: string) =>
    formatOf(file)
      .entries(await readLines(file))
      .map((entry) => ({ ...entry, file }))
  return (await Promise.all([...files].map(read))).flat()
}

const filesOf = (entries: Found[]) => [...new Set(entries.map(({ file }) => file))]

const signedBy = ({ options }: Entry) => options.find((each) => each.startsWith('signed-by='))

const keyringsOf = (entry: Entry) =>
  (signedBy(entry)?.slice('signed-by='.length).split(',') ?? []).filter((each) => each.startsWith('/'))

function requireEntry(line: string): Entry {
  const entry = parseEntry(line.trim())
  if (!entry) throw new MusterError('usage', "With apt, the name must be a line such as 'deb URL SUITE main'.")
  return entry
}

function wantedEntry(args: RepoArguments): Entry {
  const entry = requireEntry(args.name)
  const given = Object.entries({ arch: args.architectures?.join(), 'signed-by': args.signedby }).filter(
    ([, value]) => value,
  )
  const others = entry.options.filter((option) => !given.some(([key]) => option.startsWith(`${key}=`)))
  const { uri = entry.uri, dist = entry.dist, comps = entry.comps } = args
  const wanted = {
    ...entry,
    uri,
    dist,
    comps: comps.flatMap((each) => each.split(' ')),
    options: [...others, ...given.map((pair) => pair.join('='))],
    enabled: args.enabled ?? (args.disabled === undefined ? entry.enabled : !args.disabled),
    comment: args.comments?.map(str).join(' ').replace(/^#+/, '').replace(/\s+/g, ' ').trim() || entry.comment,
  }
  const word = [uri, dist, ...wanted.comps, ...wanted.options].find((each) => !/^[^\s#]+$/.test(each))
  if (word !== undefined) throw new MusterError('usage', `'${word}' must be one word, to be a part of an apt source.`)
  // One malformed entry keeps apt from reading any.
  if (dist.endsWith('/') !== (wanted.comps.length === 0))
    throw new MusterError(
      'usage',
      'An apt source needs a component such as main, or else a suite that ends in a slash.',
    )
  return wanted
}

const optionsOf = ({ options }: Entry) =>
  options
    .map((each) => each.replace(/(?<==).*/, (values) => values.split(',').sort().join()))
    .sort()
    .join(' ')

const agrees = (wanted: Entry, other: Entry) =>
  wanted.enabled === other.enabled && (!wanted.enabled || optionsOf(wanted) === optionsOf(other))

/** The key's file, if it is to be written. It is fetched only when the source changes or the file is missing. */
function keyFileFor(wanted: Entry, home: string, isChanged: boolean, args: RepoArguments): string | null {
  if (!args.key_url && !args.key_text) return null
  const [keyring] = keyringsOf(wanted)
  if (keyring) return isChanged || args.key_text || !existsSync(keyring) ? keyring : null
  if (!args.aptkey) throw new MusterError('usage', 'With aptkey: False, the source needs signed-by=FILE for its key.')
  const own = `${TRUSTED}.d/${parse(home).name}-${wanted.uri.replace(/\/\/[^/]*@/, '//').replace(/\W+/g, '_')}.gpg`
  return isChanged || (args.key_text && existsSync(own)) ? own : null
}

export async function manageApt(args: RepoArguments, context: StateContext): Promise<Plan> {
  const written = wantedEntry(args)
  const found = (await allEntries(args.file)).filter((other) => overlaps(written, other))
  // A distribution's stanza names its keyring, and apt refuses two entries of one suite that differ in that.
  const model = signedBy(written)
    ? undefined
    : found.find((other) => formatOf(other.file) === deb822 && signedBy(other))
  const inherited = (model && signedBy(model)) ?? []
  const wanted = { ...written, options: written.options.concat(inherited) }
  const agreeing = found.filter(
    (other) => agrees(wanted, other) && (!wanted.comment || other.comment === wanted.comment),
  )
  const isThere =
    agreeing.length > 0 && wanted.comps.every((each) => agreeing.some(({ comps }) => comps.includes(each)))
  const home = args.file ?? (model ?? found.find(({ enabled }) => enabled) ?? found[0])?.file ?? MAIN_LIST
  if (!isThere && model && model.file !== home && keyringsOf(model).length === 0)
    throw new MusterError('usage', `The source has its key in ${model.file}. Give that as file, or give signedby.`)
  const isInTheWay = (other: Entry) => other.enabled && !(isThere && agrees(wanted, other))
  const keyFile = keyFileFor(written, home, !isThere, args)
  const plans = keyFile ? [await installKey(keyFile, args, context)] : []
  if (!isThere) {
    const edit = (lines: string[]) => formatOf(home).rewrite(args.clean_file ? [] : lines, wanted, () => true, wanted)
    plans.push(await editSources(home, context, edit))
  }
  for (const file of filesOf(found.filter(isInTheWay)).filter((each) => isThere || each !== home))
    plans.push(await editSources(file, context, (lines) => formatOf(file).rewrite(lines, wanted, isInTheWay)))
  return combined(plans, 'The source is configured')
}

/** The key goes first, so that a run that fails between the two is completed by the next. */
export async function removeApt(name: string, keyid: string | undefined, context: StateContext): Promise<Plan> {
  const [entry, id, all] = [requireEntry(name), keyid && keyIdOf(keyid), await allEntries()]
  const found = all.filter((other) => overlaps(entry, other))
  const staying = all.filter(
    (other) => other.enabled && (!overlaps(entry, other) || otherComps(entry, other).length > 0),
  )
  const plans = id && found.length > 0 ? [await removeKey(id, staying.flatMap(keyringsOf))] : []
  for (const file of filesOf(found))
    plans.push(await editSources(file, context, (lines) => formatOf(file).rewrite(lines, entry, () => true)))
  return combined(plans, 'The source is absent')
}
