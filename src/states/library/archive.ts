import { existsSync, type Stats } from 'node:fs'
import { readdir, readFile, rmdir } from 'node:fs/promises'
import { basename, dirname, join, posix } from 'node:path'
import { MusterError, nullIfMissing } from '../../base/errors.ts'
import { digest } from '../../fleet/keys.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, text } from '../../functions/params.ts'
import { type Archive, extract } from '../../modules/archive/extract.ts'
import type { Kind } from '../../modules/archive/members.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import { HeldDirectory } from '../../os/files/held-directory.ts'
import { readable } from '../../os/files/raw-bytes.ts'
import { look, realPath } from '../../os/files/real-path.ts'
import { replaceFile } from '../../os/files/replace-file.ts'
import { str } from '../../value/python-text.ts'
import { declareState, type StateContext } from '../declare.ts'
import { change, type Plan, steps, unchanged, upkeep } from '../plan.ts'
import { archiveParams, openArchive } from './file/archive-source.ts'
import {
  type Attributes,
  drift,
  makeDirectory,
  name,
  noteLostSetId,
  onlyTrue,
  ownerParams,
  setAttributes,
  wantedAttributes,
} from './file/attributes.ts'
import { hashOf } from './file/content.ts'
import { owned, ownershipDifference, parentDifferences, pathDifference, stateOf } from './file/difference.ts'
import { hasDigest, parseDigest, shownUrl } from './file/download.ts'
import { dropSources, urlsOf } from './file/source.ts'

const no = flag().default(false)

const params = {
  ...archiveParams,
  source_hash_update: no,
  ...ownerParams,
  if_missing: name.optional(),
  enforce_toplevel: flag().default(true),
  overwrite: no,
  clean: no,
  force: no,
  keep_source: flag().optional(),
  keep: flag().default(true),
  trim_output: text().optional(),
  use_cmd_unzip: no,
  extract_perms: onlyTrue,
}

type ArchiveArguments = Arguments<typeof params>

const NAMES_SHOWN = 100

const kindOf = (stats: Stats): Kind => (stats.isDirectory() ? 'directory' : stats.isSymbolicLink() ? 'link' : 'file')

/** What exists at each of the archive's paths, and the paths where it is of another kind. Follows no link. */
async function survey(root: string, { members }: Archive) {
  const present = new Map<string, Stats>()
  const clashes = new Map<string, Stats>()
  for (const [path, { kind }] of members) {
    const stats = !path.includes('/') || present.has(posix.dirname(path)) ? await look(join(root, path)) : null
    if (stats && kindOf(stats) === kind) present.set(path, stats)
    else if (stats) clashes.set(path, stats)
  }
  return { present, clashes }
}

const misowned = (present: Map<string, Stats>, wanted: Attributes) =>
  [...present].filter(([, stats]) => Object.keys(drift(stats, wanted)).length > 0)

/** Salt gives an owner to all in the archive's directories, which for `usr/bin/app` is the whole of `usr`. */
async function findStranger(root: string, present: Map<string, Stats>, { members }: Archive, wanted: Attributes) {
  for (const [path, stats] of present) {
    const names = stats.isDirectory() ? await HeldDirectory.open(join(root, path), (each) => each.names()) : []
    for (const other of names.map((name) => posix.join(path, name)).filter((each) => !members.has(each)))
      if (Object.keys(drift(await look(join(root, other)), wanted)).length > 0) return other
  }
  return null
}

/** Whether Salt, before a migration, noted this very archive as the last that it extracted. */
async function isNotedBySalt({ source }: ArchiveArguments, { file }: Archive, { session }: StateContext) {
  const notes = join(
    str(await session.call('config.option', ['cachedir', ''])) || '/var/cache/salt/minion',
    'archive_hash',
  )
  const names = source.map((each) => `${basename(shownUrl(str(each)))}.hash`)
  for (const note of await readdir(notes, { recursive: true }).catch(() => [])) {
    for (const line of names.includes(basename(note)) ? (await readFile(join(notes, note), 'utf8')).split('\n') : []) {
      const last = parseDigest(line.replace(':', '='))
      if (last && (await hasDigest({ path: file }, last))) return true
    }
  }
  return false
}

/** For `source_hash_update`: whether the archive differs from the last that was extracted. */
async function versionOf(args: ArchiveArguments, archive: Archive, context: StateContext) {
  const note = join(context.session.host.settings.dataDir, 'extracted', digest(args.name, str(args.source)))
  const [hash, last] = [await hashOf({ path: archive.file }), await readFile(note, 'utf8').catch(nullIfMissing)]
  return {
    isNew: last === null ? !(await isNotedBySalt(args, archive, context)) : hash !== last,
    async record() {
      if (hash === last) return
      await makeDirectories(dirname(note))
      await replaceFile(note, hash)
    },
  }
}

async function plan(args: ArchiveArguments, context: StateContext): Promise<Plan> {
  if (args.if_missing && existsSync(args.if_missing)) return unchanged(`${args.if_missing} exists`)
  if (!(args.keep_source ?? args.keep)) context.defer(() => dropSources(urlsOf(args), context))
  const archive = await openArchive(args, context)
  const tops = [...archive.members].filter(([path]) => !path.includes('/'))
  const isLoose = tops.length > 1 || tops[0]?.[1].kind !== 'directory'
  if (tops.length === 0) throw new MusterError('failed', 'The archive holds nothing to extract.')
  if (args.enforce_toplevel && !args.options.includes('--strip') && isLoose)
    throw new MusterError('failed', 'The archive has no single top directory. Allow that with enforce_toplevel: False.')
  const wanted = await wantedAttributes(args, undefined, context)
  const root = await realPath(args.name)
  const old = await look(root)
  if (old && !old.isDirectory()) throw new MusterError('failed', `${args.name} is there, and is no directory.`)
  const { present, clashes } = await survey(root, archive)
  for (const [path, stats] of args.force || args.clean ? [] : clashes) {
    const clash = `${readable(path)} is a ${kindOf(stats)}, where the archive has a ${archive.members.get(path)?.kind}`
    throw new MusterError('failed', `In ${args.name}, ${clash}. Replace it with force: True.`)
  }
  const hasOwner = Boolean(wanted.user || wanted.group)
  const own = async (found: Map<string, Stats>) => {
    for (const [path] of misowned(found, wanted)) await setAttributes(join(root, path), wanted)
  }

  const version = args.source_hash_update ? await versionOf(args, archive, context) : null
  const isThere = !args.overwrite && !version?.isNew && present.size === archive.members.size
  const stranger = hasOwner && (isThere || !args.clean) && (await findStranger(root, present, archive, wanted))
  if (stranger) context.note(`What is not from the archive keeps its owner, such as ${readable(stranger)}`)
  if (isThere) {
    const wrong = misowned(present, wanted)
    for (const [path, stats] of wrong) noteLostSetId(path, stats, wanted, context)
    const differences = wrong.map(([path, stats]) => ownershipDifference(join(root, path), stats, wanted))
    const subject = `The owner of the files in ${args.name}`
    return steps([
      ...(version ? [upkeep(version.record)] : []),
      wrong.length === 0
        ? unchanged(`All of the archive is in ${args.name}`)
        : change(differences, [subject, 'set'], { 'updated ownership': true }, () => own(present)),
    ])
  }
  const names = [...archive.members].filter(([, { isImplied }]) => !isImplied).map(([path]) => path)
  const shown = Math.min(Number(args.trim_output) || NAMES_SHOWN, NAMES_SHOWN)
  const changes = { extracted_files: names.slice(0, shown).map(readable), count: names.length }
  const members = [...archive.members].map(([path, { kind }]) => {
    const stats = present.get(path) ?? clashes.get(path)
    return pathDifference(join(root, path), stats ? stateOf(stats) : null, owned({ type: kind }, wanted))
  })
  const differences = [...(await parentDifferences(join(root, tops[0]?.[0] ?? ''))), ...members]
  return change(differences, ['The archive', `extracted to ${args.name}`], changes, async () => {
    if (!old) await makeDirectory(root, { uid: wanted.uid })
    await extract(archive, root, { ...args, owner: hasOwner ? wanted : undefined }, context.session.host).catch(
      async (error) => {
        if (!old) await rmdir(root).catch(() => {})
        throw error
      },
    )
    if (hasOwner) await own((await survey(root, archive)).present)
    await version?.record()
  })
}

export const extracted = declareState({
  name: 'archive.extracted',
  help: 'Extract a tar or zip file into a directory, unless all that it holds is there. force replaces what is of another kind.',
  params,
  unsupported: 'password excludes list_options clean_parent enforce_ownership_on skip_files_list_verify use_etag',
  plan,
})
