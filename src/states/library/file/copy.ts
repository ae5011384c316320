// The states that copy or move what is on this host already.
import type { Stats } from 'node:fs'
import { basename, join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import { flag, octal, param } from '../../../functions/params.ts'
import { copyTree, moveTree, refuseOverlap } from '../../../modules/file/move-tree.ts'
import { isDirectory } from '../../../os/files/directories.ts'
import { HeldDirectory, type HeldInode, holdPath, modeUnder, type Ownership } from '../../../os/files/held-directory.ts'
import { linkTarget, look, realPath, realPlace } from '../../../os/files/real-path.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { change, reportingChange, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import {
  ensureParent,
  name,
  noteLostSetId,
  ownerParams,
  parentParams,
  searchable,
  wantedAttributes,
  withPrimaryGroup,
} from './attributes.ts'
import { holds } from './content.ts'
import { owned, parentDifferences, pathDifference, stateAt } from './difference.ts'
import { planFile } from './install.ts'
import { leadsInto } from './link.ts'

const no = flag().default(false)
const SET_ID_BITS = 0o6000

const kept = (name: string) => unchanged(`${name} exists and will not be overwritten without force: True`)

/** What `wanted` leaves out is as in the original. */
function isAlike(original: Stats, copy: Stats, { uid = original.uid, gid = original.gid, mode }: Ownership): boolean {
  // A new owner clears the set-uid bits, and only root can give a file away.
  const isOwned = process.geteuid?.() !== 0 || (copy.uid === uid && copy.gid === gid)
  const bits = mode === undefined ? original.mode : (original.mode & ~0o7777) | mode
  return isOwned && (copy.mode | SET_ID_BITS) === (bits | SET_ID_BITS)
}

async function isSameTree(source: HeldDirectory, copy: HeldDirectory, owner: Ownership): Promise<boolean> {
  const names = await source.names()
  if (names.join('/') !== (await copy.names()).join('/')) return false
  for (const each of names) if (!(await isSameEntry(source, copy, each, owner))) return false
  return true
}

async function isSameEntry(source: HeldDirectory, copy: HeldDirectory, name: string, owner: Ownership) {
  const [own, other] = [await source.look(name), await copy.look(name)]
  if (!own || !other || !isAlike(own, other, owner)) return false
  if (own.isDirectory()) return source.within(name, (from) => copy.within(name, (to) => isSameTree(from, to, owner)))
  if (own.isSymbolicLink())
    return (await linkTarget(join(source.address, name))) === (await linkTarget(join(copy.address, name)))
  if (!own.isFile()) return own.rdev === other.rdev
  return source.hold(name, (from) =>
    copy.hold(
      name,
      async (to) =>
        from.stats.isFile() && to.stats.isFile() && holds(to.address, to.stats.size, { path: from.address }),
    ),
  )
}

/** Holds a file open until the state has finished, so that its action reads the very file that it planned with. */
function keepHold(real: string, { defer }: StateContext): Promise<HeldInode> {
  return new Promise((resolve, reject) => {
    const use = (held: HeldInode) =>
      new Promise<void>((release) => {
        defer(async () => release())
        resolve(held)
      })
    holdPath(real, use).catch(reject)
  })
}

export const copy = declareState({
  name: 'file.copy',
  help: 'Copy a file or directory of this host to a path that is missing. With force, replace one that differs.',
  params: {
    name,
    source: name,
    force: no,
    preserve: no,
    subdir: no,
    ...ownerParams,
    mode: octal().optional(),
    ...parentParams,
  },
  async plan(args, context) {
    const source = await realPath(args.source)
    const stats = await look(source)
    if (!stats) throw new MusterError('failed', `The source ${args.source} is not present.`)
    const isInside =
      args.subdir && ((await isDirectory(args.name)) || (stats.isDirectory() && !(await look(args.name))))
    const name = isInside ? join(args.name, basename(args.source)) : args.name
    const old = await look(name)
    if (old && !args.force) return kept(name)
    const real = await realPlace(name)
    if (real === source) return unchanged(`${name} is the source itself`)
    refuseOverlap(source, real)
    if (!stats.isFile() && !stats.isDirectory() && !stats.isCharacterDevice())
      throw new MusterError('failed', `The source ${args.source} is no file or directory.`)

    const owner = args.preserve
      ? { user: String(stats.uid), group: String(stats.gid) }
      : await withPrimaryGroup(args, context)
    const wanted = await wantedAttributes(owner, args.preserve ? undefined : args.mode, context)
    const { uid, gid } = wanted
    if (args.preserve) context.note('Each file keeps its own owner, as preserve asks')
    noteLostSetId(name, stats, wanted, context)
    wanted.mode ??= modeUnder(stats, wanted)
    if (!stats.isDirectory()) {
      const { address } = await keepHold(source, context)
      return planFile({ path: address }, wanted, { ...args, name, real }, context)
    }

    const [top, below] = [{ uid, gid, mode: wanted.mode }, args.preserve ? {} : { uid, gid }]
    const isSame = () =>
      HeldDirectory.open(source, (from) => HeldDirectory.open(real, (to) => isSameTree(from, to, below)))
    if (old && isAlike(stats, old, top) && (await isSame())) return unchanged(`${name} is a copy of ${args.source}`)
    const difference = pathDifference(real, await stateAt(real), owned({ type: 'directory' }, top))
    const differences = [...(await parentDifferences(real, args.makedirs)), difference]
    return change(differences, [args.source, `copied to ${name}`], { [name]: args.source }, async () => {
      await ensureParent(real, args.makedirs, { ...wanted, mode: args.dir_mode ?? searchable(wanted.mode) })
      await copyTree(source, real, { signal: context.session.host.signal, top, owner: below })
    })
  },
})

/** A path in which `$NAME` and `${NAME}` are expanded from the agent's environment. */
const expandedPath = param(name.expects, true, (value) => {
  const expand = (whole: string, bare?: string, braced?: string) => process.env[bare ?? braced ?? ''] ?? whole
  return name.read(typeof value === 'string' ? value.replace(/\$(?:(\w+)|\{(\w+)\})/g, expand) : value)?.value
})

export const rename = declareState({
  name: 'file.rename',
  help: 'Move source to name, if source is there.',
  params: { name: expandedPath, source: expandedPath, force: no, makedirs: no },
  async plan({ name, source, force, makedirs }, { session }) {
    const found = await look(source)
    if (!found) return unchanged(`${source} has already been moved out of place`)
    const [from, to] = [await realPlace(source), await realPlace(name)]
    if (from === to) return unchanged(`${name} is the source itself`)
    const old = await look(to)
    if (old && !force) return kept(name)
    refuseOverlap(source, name)
    refuseOverlap(from, to)
    if (old && found.isSymbolicLink() && (await leadsInto(from, await linkTarget(from), to)))
      throw new MusterError('usage', `${source} is a link to what it would replace, ${name}.`)
    const moved = await stateAt(from)
    const differences = [
      ...(await parentDifferences(to, makedirs)),
      pathDifference(to, await stateAt(to), moved),
      pathDifference(from, moved, null),
    ]
    return reportingChange(differences, `${source} is set to be moved to ${name}`, { [name]: source }, async () => {
      await ensureParent(to, makedirs, {})
      await moveTree(from, to, { force, signal: session.host.signal })
      return outcome(true, `${source} moved to ${name}`, { [name]: source })
    })
  },
})
