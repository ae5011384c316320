// Finds plug-ins. The code that runs them loads only on a host that has one.

import { readdir, readFile } from 'node:fs/promises'
import { join, parse, resolve } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import type { Settings } from '../../config/settings.ts'
import { declarer } from '../../functions/declare.ts'
import { anything, keywords, rest } from '../../functions/params.ts'
import type { Overlay } from '../../functions/registry.ts'
import { str } from '../../value/python-text.ts'
import type { PlugInContext } from './parent.ts'

export type Kind = 'modules' | 'grains' | 'states'

const DIRS_KEY = { modules: 'module_dirs', grains: 'grains_dirs', states: 'states_dirs' }

export const PLUG_IN_FILE = /^[^._][^.]*\.([cm]?js|py)$/

export function syncedDir({ dataDir }: Settings, kind: Kind): string {
  return resolve(dataDir, 'extmods', kind)
}

/** A sync may have removed the file since it was listed. */
const pythonText = (file: string) => readFile(file, 'latin1').catch(() => '')

/** Each plug-in's file by its name. A configured directory wins over the synced one, and JavaScript over Python. */
export async function plugInFiles(settings: Settings, kind: Kind): Promise<Map<string, string>> {
  const configured = [settings.raw.get(DIRS_KEY[kind]) ?? []].flat()
  const files = new Map<string, string>()
  for (const dir of [...configured.map((each) => resolve(settings.configDir, str(each))), syncedDir(settings, kind)]) {
    for (const name of (await readdir(dir).catch(() => [])).filter((each) => PLUG_IN_FILE.test(each)).sort()) {
      if (files.get(parse(name).name)?.endsWith('.py') ?? true) files.set(parse(name).name, join(dir, name))
    }
  }
  for (const file of [...files.values()].filter((each) => each.endsWith('.py'))) {
    const [, alias] = /^__virtualname__ *= *["'](\w+)/m.exec(await pythonText(file)) ?? []
    if (alias && !files.has(alias)) files.set(alias, file)
  }
  return files
}

/** The functions of a Python plug-in. Salt would run them in place of built-in ones, so calling one must fail. */
export async function pythonFunctions(file: string): Promise<string[]> {
  const text = file.endsWith('.py') ? await pythonText(file) : ''
  return [...text.matchAll(/^def ([a-z]\w*?)_?\(/gim)].flatMap(([, name]) => name ?? [])
}

function refusePython(file: string): never {
  throw new MusterError('failed', `${file}: Python plug-ins are not supported. Write it in JavaScript.`)
}

export async function runnerFor(file: string) {
  if (file.endsWith('.py')) refusePython(file)
  return import('./parent.ts')
}

export function plugInModules(settings: Settings): Overlay<PlugInContext> {
  return {
    modules: async () => [...(await plugInFiles(settings, 'modules')).keys()],
    async load(module) {
      const file = (await plugInFiles(settings, 'modules')).get(module)
      if (!file) return []
      const refusing = (await pythonFunctions(file)).map((fun) =>
        declarer<PlugInContext>()({
          name: `${module}.${fun}`,
          help: 'It is written in Python, and cannot run.',
          params: { args: rest(anything()), kwargs: keywords() },
          run: () => refusePython(file),
        }),
      )
      return refusing.length > 0 ? refusing : (await runnerFor(file)).loadFunctions(file, module)
    },
  }
}
