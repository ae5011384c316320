// The functions of `sys` that describe states.

import { globToRegExp } from '../../base/glob.ts'
import { documentation } from '../../functions/declare.ts'
import { rest, text } from '../../functions/params.ts'
import { moduleOf } from '../../functions/registry.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { StateLibrary } from '../library.ts'
import { plugInStates } from '../run/plug-ins.ts'

const params = { names: rest(text()) }

async function matching(names: string[], context: FunctionContext) {
  const globs = (names.length > 0 ? names : ['*']).map(globToRegExp)
  const all = [...(await context.library.get(StateLibrary).all()), ...(await plugInStates(context))]
  return all.filter(({ name }) => globs.some((glob) => glob.test(name) || glob.test(moduleOf(name))))
}

export const listStateFunctions = declare({
  name: 'sys.list_state_functions',
  help: 'List the state functions: all, or those of some modules or globs.',
  params,
  run: async ({ names }, context) => [...new Set((await matching(names, context)).map(({ name }) => name))].sort(),
})

export const listStateModules = declare({
  name: 'sys.list_state_modules',
  help: 'List the state modules.',
  params,
  run: async ({ names }, context) => [...new Set((await matching(names, context)).map(({ name }) => moduleOf(name)))],
})

export const stateDoc = declare({
  name: 'sys.state_doc',
  help: 'Describe state functions and their arguments.',
  params,
  run: async ({ names }, context) =>
    new Map((await matching(names, context)).map((each) => [each.name, documentation(each)])),
})
