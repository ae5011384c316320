// The functions of `saltutil` that bring `_modules`, `_grains` and `_states` to this host.
import { MusterError, messageOf } from '../../base/errors.ts'
import { flag, listOf, text } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../context.ts'
import { readSource } from '../shared/source.ts'
import { type Kind, plugInFiles, runnerFor } from './files.ts'
import { mirror, type PlugInSource } from './mirror.ts'

function fileServer(context: FunctionContext): PlugInSource {
  return {
    async list(saltenv, folder) {
      if (!(await context.files.environments()).includes(saltenv))
        throw new MusterError('usage', `file_roots has no environment '${saltenv}'.`)
      return (await context.files.list(saltenv, folder)).files
    },
    read: (saltenv, path) => readSource(`salt://${path}`, saltenv, context),
  }
}

/** Loads each plug-in, so that a broken one is named now and not at its first use. */
async function problemsOf(kind: Kind, context: FunctionContext): Promise<string[]> {
  if (kind === 'grains') return context.grainSource.refresh()
  context.functions.forget()
  const problems: string[] = []
  for (const [module, file] of await plugInFiles(context.settings, kind)) {
    await runnerFor(file)
      .then(({ describe }) => describe(file, module))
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
    changed.set(kind, (await mirror(kind, saltenv, fileServer(context), context.settings)).changed)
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
export const syncStates = syncing('states')

export const syncAll = declare({
  name: 'saltutil.sync_all',
  help: 'Sync grains, modules and states.',
  params,
  run: (args, context) => sync(['grains', 'modules', 'states'], args, context),
})

export const refreshModules = declare({
  name: 'saltutil.refresh_modules',
  help: 'The same as sys.reload_modules.',
  params: {},
  run: (_, { call }) => call('sys.reload_modules'),
})
