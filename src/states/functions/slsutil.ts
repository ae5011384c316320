import { readFile } from 'node:fs/promises'
import { posix } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { anything, dict, flag, keywords, listOf, oneOf, text } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { fileText } from '../../os/file-text.ts'
import { parseSaltUrl } from '../../protocol/files.ts'
import { slsVariables } from '../../render/context.ts'
import { SourceError } from '../../render/source-error.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Dict } from '../../value/value.ts'
import { merged, mergeInto } from '../merge.ts'
import { sessionFor } from '../open-session.ts'
import { format, deserialize as read, serialize as write } from '../serializers.ts'
import { callingSession, explain } from '../session.ts'
import { stateTree } from '../tree.ts'

const saltenv = text().default('base')
const merging = {
  strategy: oneOf('smart', 'recurse', 'overwrite', 'none').default('smart'),
  renderer: text().default('yaml'),
  merge_lists: flag().default(false),
}

export const update = declare({
  name: 'slsutil.update',
  help: 'Lay upd over dest, which is changed.',
  params: { dest: dict(), upd: dict(), recursive_update: flag().default(true), merge_lists: merging.merge_lists },
  run({ dest, upd, recursive_update, merge_lists }) {
    if (recursive_update) return mergeInto(dest, upd, merge_lists)
    for (const [key, value] of upd) dest.set(key, value)
    return dest
  },
})

export const merge = declare({
  name: 'slsutil.merge',
  help: 'Return one dict laid over another.',
  params: { obj_a: dict(), obj_b: dict(), ...merging },
  run: ({ obj_a, obj_b, strategy, merge_lists }) =>
    merged(obj_a, obj_b, strategy === 'smart' ? 'recurse' : strategy, merge_lists),
})

export const mergeAll = declare({
  name: 'slsutil.merge_all',
  help: 'Return a list of dicts, each laid over those before it.',
  params: { lst: listOf(dict()), ...merging },
  run: ({ lst, strategy, merge_lists }) =>
    lst.reduce(
      (all: Dict, next) => merged(all, next, strategy === 'smart' ? 'recurse' : strategy, merge_lists),
      new Map(),
    ),
})

export const renderer = declare({
  name: 'slsutil.renderer',
  help: 'Render a file or a text as a state file is rendered. Other keywords become variables.',
  params: {
    path: text().optional(),
    string: text().optional(),
    default_renderer: text().default('jinja|yaml'),
    saltenv,
    kwargs: keywords(),
  },
  async run({ path, string, default_renderer, saltenv, kwargs }, context) {
    const session = await sessionFor(context)
    const url = path === undefined ? null : parseSaltUrl(path, saltenv)
    const text = url ? await session.text(url.saltenv, url.path) : path ? fileText(await readFile(path), path) : string
    if (text === undefined) throw new MusterError('usage', 'slsutil.renderer needs path or string.')
    if (text === null) throw new MusterError('usage', `There is no ${path}.`)
    const source = { file: url?.path ?? path ?? 'the string', text }
    const variables = [...slsVariables('', url?.path ?? ''), ...kwargs]
    return session.render(source, url?.saltenv ?? saltenv, variables, { pipeline: default_renderer }).catch((error) => {
      throw error instanceof SourceError && !callingSession(context) ? new MusterError('usage', explain(error)) : error
    })
  },
})

export const serialize = declare({
  name: 'slsutil.serialize',
  help: 'Write a value as JSON or YAML.',
  params: { serializer: format(), obj: anything(), options: keywords() },
  run: ({ serializer, obj, options }) => write(serializer, obj, options),
})

export const deserialize = declare({
  name: 'slsutil.deserialize',
  help: 'Read JSON or YAML.',
  params: { serializer: format(), stream_or_string: text() },
  run: ({ serializer, stream_or_string }) => read(serializer, stream_or_string, 'the string'),
})

export const boolstr = declare({
  name: 'slsutil.boolstr',
  help: 'Return one of two texts, as a value is true or false.',
  params: { value: anything(), true: anything().default('true'), false: anything().default('false') },
  run: (args) => (isTruthy(args.value) ? args.true : args.false),
})

const treeOf = (context: FunctionContext) => callingSession(context)?.tree ?? stateTree(context)
const isFile = async (path: string, env: string, context: FunctionContext) =>
  (await treeOf(context).locate(env, path)) !== null
const isDirectory = async (path: string, env: string, context: FunctionContext) =>
  (await treeOf(context).list(env, path)).length > 0

const existence = (kind: string, ...tests: (typeof isFile)[]) =>
  declare({
    name: `slsutil.${kind}_exists`,
    help: `Return whether the state tree has such a ${kind}.`,
    params: { path: text(), saltenv },
    run: async ({ path, saltenv }, context) =>
      (await Promise.all(tests.map((test) => test(path, saltenv, context)))).includes(true),
  })

export const fileExists = existence('file', isFile)
export const dirExists = existence('dir', isDirectory)
export const pathExists = existence('path', isFile, isDirectory)

export const findup = declare({
  name: 'slsutil.findup',
  help: 'Return the nearest file of these names in the state tree, from a directory upward.',
  params: { startpath: text().default(''), filenames: listOf(text()), saltenv },
  async run({ startpath, filenames, saltenv }, context) {
    const parts = startpath.split('/').filter(Boolean)
    for (let depth = parts.length; depth >= 0; depth--) {
      for (const path of filenames.map((name) => posix.join(...parts.slice(0, depth), name)))
        if (await isFile(path, saltenv, context)) return path
    }
    throw new MusterError('failed', `There is no ${filenames.join(' or ')} in or above '${startpath}'.`)
  },
})
