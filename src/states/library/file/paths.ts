import { existsSync } from 'node:fs'
import * as fs from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { MusterError } from '../../../core/errors.ts'
import { flag, number, octal, text } from '../../../core/params.ts'
import { change, declareState, outcome, unchanged } from '../../declare.ts'
import {
  ensureParent,
  look,
  name,
  ownerParams,
  parentParams,
  setAttributes,
  WINDOWS_ARGUMENTS,
  wantedAttributes,
} from './attributes.ts'
import { installFile } from './install.ts'
import { placeLink } from './link.ts'

const no = flag().default(false)

export const absent = declareState({
  name: 'file.absent',
  help: 'Remove a file, a link, or a directory with all in it.',
  params: { name },
  async run({ name }, context) {
    if (dirname(name) === name) throw new MusterError('usage', 'The root directory is never removed.')
    if (!(await look(name))) return unchanged(`${name} is not present`)
    return change(context, [name, 'removed'], { removed: name }, () => fs.rm(name, { recursive: true }))
  },
})

const presence = (fun: string, wanted: boolean) =>
  declareState({
    name: `file.${fun}`,
    help: `Fail if a path ${wanted ? 'is missing' : 'exists'}.`,
    params: { name },
    run: ({ name }) => outcome(existsSync(name) === wanted, `${name} ${existsSync(name) ? 'exists' : 'is missing'}`),
  })

export const exists = presence('exists', true)
export const missing = presence('missing', false)

export const symlink = declareState({
  name: 'file.symlink',
  help: 'Make a symbolic link. force or backupname makes way for it.',
  params: {
    name,
    target: text(),
    force: no,
    backupname: text().optional(),
    makedirs: no,
    ...ownerParams,
    mode: octal().optional(),
    atomic: no,
  },
  unsupported: `inherit_user_and_group ${WINDOWS_ARGUMENTS}`,
  run: async (args, context) => placeLink(args, await wantedAttributes(args, args.mode, context), context),
})

export const touch = declareState({
  name: 'file.touch',
  help: 'Make a file if it is missing, and set its times.',
  params: { name, atime: number().optional(), mtime: number().optional(), makedirs: no },
  run: ({ name, atime, mtime, makedirs }, context) =>
    change(context, [name, 'touched'], { [existsSync(name) ? 'touched' : 'new']: name }, async () => {
      await ensureParent(name, makedirs, {})
      await context.session.call('file.touch', [name, atime, mtime])
    }),
})

export const copy = declareState({
  name: 'file.copy',
  help: 'Copy a file or directory of this host to a path that is missing. With force, replace a file that differs.',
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
  async run(args, context) {
    const stats = await fs.stat(args.source)
    const name = args.subdir && stats.isFile() ? join(args.name, basename(args.source)) : args.name
    if (!args.force && (await look(name))) return unchanged(`${name} exists, and force is False`)
    const owner = args.preserve ? { user: String(stats.uid), group: String(stats.gid) } : args
    const wanted = await wantedAttributes(
      owner,
      (args.preserve ? undefined : args.mode) ?? stats.mode & 0o7777,
      context,
    )
    if (!stats.isDirectory()) return installFile({ path: args.source }, wanted, { ...args, name }, context)
    return change(context, [args.source, `copied to ${name}`], { [name]: args.source }, async () => {
      await ensureParent(name, args.makedirs, { ...wanted, mode: args.dir_mode })
      await context.session.call('file.copy', [args.source, name], { recurse: true, remove_existing: true })
      for (const path of await fs.readdir(name, { recursive: true })) {
        const own = args.preserve ? await fs.lstat(join(args.source, path)) : wanted
        await setAttributes(join(name, path), { uid: own.uid, gid: own.gid })
      }
      await setAttributes(name, wanted)
    })
  },
})

export const rename = declareState({
  name: 'file.rename',
  help: 'Move source to name, if source is there.',
  params: { name, source: name, force: no, makedirs: no },
  async run({ name, source, force, makedirs }, context) {
    if (source === name || !(await look(source))) return unchanged(`${source} has been moved already`)
    if (!force && (await look(name))) return unchanged(`${name} exists, and force is False`)
    if (source.startsWith(join(name, '/'))) throw new MusterError('usage', `${source} lies within ${name}.`)
    return change(context, [source, `moved to ${name}`], { [name]: source }, async () => {
      await ensureParent(name, makedirs, {})
      await context.session.call('file.remove', [name])
      await context.session.call('file.move', [source, name])
    })
  },
})
