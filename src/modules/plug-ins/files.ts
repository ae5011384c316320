// Finds plug-ins. What runs them loads only on a host that has one.
import { readdir } from 'node:fs/promises'
import { join, parse, resolve } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import type { Settings } from '../../config/settings.ts'
import type { Overlay } from '../../functions/registry.ts'
import { str } from '../../value/python-text.ts'
import type { FunctionContext } from '../context.ts'

export type Kind = 'modules' | 'grains' | 'states'

const DIRS_KEY = { modules: 'module_dirs', grains: 'grains_dirs', states: 'states_dirs' }

export const PLUG_IN_FILE = /^[^._][^.]*\.([cm]?js|py)$/

export function syncedDir({ dataDir }: Settings, kind: Kind): string {
  return resolve(dataDir, 'extmods', kind)
}

/** Each plug-in's file by its name. A configured directory wins over the synced one, and JavaScript over Python. */
export async function plugInFiles(settings: Settings, kind: Kind): Promise<Map<string, string>> {
  const configured = [settings.raw.get(DIRS_KEY[kind]) ?? []].flat()
  const files = new Map<string, string>()
  for (const dir of [...configured.map((each) => resolve(settings.configDir, str(each))), syncedDir(settings, kind)]) {
    for (const name of (await readdir(dir).catch(() => [])).filter((each) => PLUG_IN_FILE.test(each)).sort()) {
      if (files.get(parse(name).name)?.endsWith('.py') ?? true) files.set(parse(name).name, join(dir, name))
    }
  }
  return files
}

export async function runnerFor(file: string) {
  if (file.endsWith('.py'))
    throw new MusterError('failed', `${file}: Python plug-ins are not supported. Write it in JavaScript.`)
  return import('./parent.ts')
}

export function plugInModules(settings: Settings): Overlay<FunctionContext> {
  return {
    modules: async () => [...(await plugInFiles(settings, 'modules')).keys()],
    async load(module) {
      const file = (await plugInFiles(settings, 'modules')).get(module)
      return file ? (await runnerFor(file)).loadFunctions(file, module) : []
    },
  }
}
