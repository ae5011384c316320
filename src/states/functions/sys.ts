// The functions of `sys` that describe states.
import { documentation } from '../../core/declare.ts'
import { globToRegExp } from '../../core/glob.ts'
import { rest, text } from '../../core/params.ts'
import { declare } from '../../modules/context.ts'
import { moduleOf } from '../../modules/registry.ts'
import { allStateFunctions } from '../library.ts'

const params = { names: rest(text()) }

async function matching(names: string[]) {
  const globs = (names.length > 0 ? names : ['*']).map(globToRegExp)
  const all = await allStateFunctions()
  return all.filter(({ name }) => globs.some((glob) => glob.test(name) || glob.test(moduleOf(name))))
}

export const listStateFunctions = declare({
  name: 'sys.list_state_functions',
  help: 'List the state functions: all, or those of some modules or globs.',
  params,
  run: async ({ names }) => (await matching(names)).map(({ name }) => name),
})

export const listStateModules = declare({
  name: 'sys.list_state_modules',
  help: 'List the state modules.',
  params,
  run: async ({ names }) => [...new Set((await matching(names)).map(({ name }) => moduleOf(name)))],
})

export const stateDoc = declare({
  name: 'sys.state_doc',
  help: 'Describe state functions and their arguments.',
  params,
  run: async ({ names }) => new Map((await matching(names)).map((each) => [each.name, documentation(each)])),
})
