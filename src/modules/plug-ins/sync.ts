// The functions of `saltutil` that bring `_modules` and `_grains` to this host.
import { mkdir, readdir, readFile, rm } from 'node:fs/promises'
import { basename, join, parse } from 'node:path'
import { MusterError, messageOf } from '../../core/errors.ts'
import { flag, listOf, text } from '../../core/params.ts'
import { declare, type FunctionContext } from '../context.ts'
import { oneAtATime } from '../host/one-at-a-time.ts'
import { replaceFile } from '../host/replace-file.ts'
import { readSource } from '../host/source.ts'
import { type Kind, PLUG_IN_FILE, plugInFiles, runnerFor, syncedDir } from './files.ts'

/** The plug-ins in one folder of an environment, by file name. */
async function fetchFolder(folder: string, saltenv: string, context: FunctionContext): Promise<Map<string, Buffer>> {
  if (!(await context.files.environments()).includes(saltenv))
    throw new MusterError('usage', `file_roots has no environment '${saltenv}'.`)
  const files = new Map<string, Buffer>()
  for (const path of (await context.files.list(saltenv, folder)).files) {
    const name = path.slice(folder.length + 1)
    if (PLUG_IN_FILE.test(name) && name === basename(name))
      files.set(name, await readSource(`salt://${path}`, saltenv, context))
  }
  return files
}

/** Lists what changed, as Salt does. */
function mirror(kind: Kind, environments: string[], context: FunctionContext): Promise<string[]> {
  return oneAtATime(`sync ${kind}`, async () => {
    const folders = await Promise.all(environments.map((saltenv) => fetchFolder(`_${kind}`, saltenv, context)))
    const wanted = new Map(folders.flatMap((folder) => [...folder]))
    const dir = syncedDir(context.settings, kind)
    await mkdir(dir, { recursive: true, mode: 0o700 })
    for (const name of await readdir(dir)) if (!wanted.has(name)) await rm(join(dir, name), { recursive: true })
    const changed: string[] = []
    for (const [name, content] of wanted) {
      if ((await readFile(join(dir, name)).catch(() => null))?.equals(content)) continue
      await replaceFile(join(dir, name), content)
      changed.push(`${kind}.${parse(name).name}`)
    }
    return changed.sort()
  })
}

/** Loads each plug-in, so that a broken one is named now and not at its first use. */
async function problemsOf(kind: Kind, context: FunctionContext): Promise<string[]> {
  if (kind === 'grains') return context.grainSource.refresh()
  context.functions.forget()
  const problems: string[] = []
  for (const [module, file] of await plugInFiles(context.settings, kind)) {
    await runnerFor(file)
      .then(({ loadFunctions }) => loadFunctions(file, module))
      .catch((error) => problems.push(messageOf(error)))
  }
  return problems
}

const params = { saltenv: listOf(text()).default(['base']), refresh: flag().default(true) }

async function sync(
  kinds: Kind[],
  { saltenv, refresh }: { saltenv: string[]; refresh: boolean },
  context: FunctionContext,
) {
  const changed = new Map<Kind, string[]>()
  const problems: string[] = []
  for (const kind of kinds) {
    changed.set(kind, await mirror(kind, saltenv, context))
    if (refresh) problems.push(...(await problemsOf(kind, context)))
  }
  if (problems.length > 0) context.fail(problems.join('; '))
  return changed
}

const syncing = (kind: Kind) =>
  declare({
    name: `saltutil.sync_${kind}`,
    help: `Copy the plug-ins of _${kind} from file_roots, load them, and list those that changed.`,
    params,
    run: async (args, context) => (await sync([kind], args, context)).get(kind),
  })

export const syncModules = syncing('modules')
export const syncGrains = syncing('grains')

export const syncAll = declare({
  name: 'saltutil.sync_all',
  help: 'Sync both modules and grains.',
  params,
  run: (args, context) => sync(['grains', 'modules'], args, context),
})

export const refreshModules = declare({
  name: 'saltutil.refresh_modules',
  help: 'The same as sys.reload_modules.',
  params: {},
  run: (_, { call }) => call('sys.reload_modules'),
})
