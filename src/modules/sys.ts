import { globToRegExp } from '../base/glob.ts'
import { documentation } from '../functions/declare.ts'
import { rest, text } from '../functions/params.ts'
import { moduleOf } from '../functions/registry.ts'
import { declare, type FunctionContext, type MinionFunction } from './context.ts'

/** Each pattern is a module, a function or a glob. None means all. */
async function select(patterns: string[], { functions }: FunctionContext): Promise<MinionFunction[]> {
  if (patterns.length === 0) return functions.list()
  const tests = patterns.map((pattern) => globToRegExp(pattern.replace(/\.$/, '')))
  const modules = patterns.some((pattern) => /[*?[]/.test(moduleOf(pattern)))
    ? undefined
    : [...new Set(patterns.map(moduleOf))]
  return (await functions.list(modules)).filter(({ name }) =>
    tests.some((test) => test.test(name) || test.test(moduleOf(name))),
  )
}

export const doc = declare({
  name: 'sys.doc',
  help: 'Return the help of the modules, functions or globs named, or of all.',
  params: { names: rest(text()) },
  async run({ names }, context) {
    const found = await select(names, context)
    // With no match, `find` throws an error that gives the nearest name, or why the plug-in did not load.
    if (found.length === 0 && names[0]) await context.functions.find(names[0])
    return new Map(found.map((each) => [each.name, documentation(each)]))
  },
})

export const listFunctions = declare({
  name: 'sys.list_functions',
  help: 'List the functions of the modules or globs named, or of all.',
  params: { names: rest(text()) },
  run: async ({ names }, context) => (await select(names, context)).map(({ name }) => name),
})

export const listModules = declare({
  name: 'sys.list_modules',
  help: 'List the modules that match the globs, or all.',
  params: { names: rest(text()) },
  async run({ names }, { functions }) {
    const tests = names.map((name) => globToRegExp(name))
    return (await functions.modules()).filter((module) => tests.length === 0 || tests.some((test) => test.test(module)))
  },
})

export const argspec = declare({
  name: 'sys.argspec',
  help: 'Return the parameters of a function, or of the functions of a module.',
  params: { module: text().default('') },
  async run({ module }, context) {
    const specs = (await select(module ? [module] : [], context)).map(({ name, params }) => {
      const all = Object.entries(params)
      const args = all.filter(([, { kind }]) => kind === 'required' || kind === 'optional').map(([key]) => key)
      const defaults = all.filter(([, { kind }]) => kind === 'optional').map(([, { fallback }]) => fallback)
      const has = (wanted: string) => all.some(([, { kind }]) => kind === wanted) || null
      const orNone = <T>(list: T[]) => (list.length > 0 ? list : null)
      return [name, { args: orNone(args), defaults: orNone(defaults), varargs: has('rest'), kwargs: has('keywords') }]
    })
    return Object.fromEntries(specs)
  },
})

export const reloadModules = declare({
  name: 'sys.reload_modules',
  help: 'Load plug-ins afresh at their next use.',
  params: {},
  run(_, { functions }) {
    functions.forget()
    return true
  },
})
