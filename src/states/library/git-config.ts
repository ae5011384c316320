import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, listOf, text } from '../../functions/params.ts'
import { requireUser } from '../../os/accounts.ts'
import { toolError } from '../../os/processes/program.ts'
import { declareState, type StateContext } from '../declare.ts'
import { change, type Difference, unchanged } from '../plan.ts'
import { runGit, tryGit } from './git/command.ts'

const params = { name: text(), repo: text().optional(), user: text().optional(), global: flag().default(false) }

type Place = Arguments<typeof params>

function gitConfig({ repo, global }: Place, ...words: string[]): string[] {
  if (global) return ['config', '--global', ...words]
  if (!repo) throw new MusterError('usage', 'Give repo, or global: True.')
  return ['-C', repo, 'config', '--local', ...words]
}

/** The keys and values that a query finds. An earlier state may add the user, or the repository. */
async function find(place: Place, query: string[], context: StateContext): Promise<string[]> {
  const words = gitConfig(place, '--null', ...query)
  if (place.user && !(await requireUser(place.user, context.session.host).catch(context.assume))) return []
  const result = await tryGit(words, place, context)
  if (result.retcode > 1) context.assume(toolError(['git'], result))
  return result.stdout.split('\0').slice(0, -1)
}

function keyDifference({ repo, user, global }: Place, key: string, old: string[], next: string[]): Difference {
  const name = `${global ? `~${user ?? ''}` : repo}:${key}`
  return { resource: 'git-config', name, old: old.length > 0 ? old : null, new: next.length > 0 ? next : null }
}

export const configSet = declareState({
  name: 'git.config_set',
  help: "Give a key of a repository's or a user's git config a value, or with multivar several.",
  params: { ...params, value: text().optional(), multivar: listOf(text()).optional() },
  unsupported: 'password output_encoding',
  async plan(args, context) {
    const { name, value, multivar } = args
    const wanted = multivar ?? (value === undefined ? [] : [value])
    if (wanted.length === 0 || (multivar && value !== undefined))
      throw new MusterError('usage', 'Give either value or multivar.')
    const old = await find(args, ['--get-all', '--', name], context)
    if (old.join('\0') === wanted.join('\0') && old.length > 0) return unchanged(`${name} is set`)
    if (!multivar && old.length > 1)
      throw new MusterError('failed', `${name} has ${old.length} values. Replace them all with multivar.`)
    const difference = keyDifference(args, name, old, wanted)
    return change(difference, [name, 'set'], { [name]: { old: difference.old, new: wanted } }, async () => {
      for (const [index, each] of wanted.entries())
        await runGit(gitConfig(args, index === 0 ? '--replace-all' : '--add', '--', name, each), args, context)
    })
  },
})

export const configUnset = declareState({
  name: 'git.config_unset',
  help: 'Remove the keys of a git config that a regular expression matches, or only their values that value_regex does. all allows a key with several values.',
  params: { ...params, value_regex: text().optional(), all: flag().default(false) },
  unsupported: 'password output_encoding',
  async plan(args, context) {
    const values = args.value_regex === undefined ? [] : [args.value_regex]
    const found = await find(args, ['--get-regexp', '--', `^(${args.name})$`, ...values], context)
    const matches = found.map((each) => each.split('\n'))
    const keys = [...new Set(matches.map(([key = '']) => key))]
    if (keys.length === 0) return unchanged(`No key matches ${args.name}`)
    if (keys.length < matches.length && !args.all)
      throw new MusterError('failed', `A key that matches ${args.name} has several values. Add all: True.`)
    const valuesOf = (key: string) => matches.filter(([own]) => own === key).map((lines) => lines.slice(1).join('\n'))
    const differences = keys.map((key) => keyDifference(args, key, valuesOf(key), []))
    return change(differences, [keys.join(', '), 'unset'], { removed: keys }, async () => {
      for (const key of keys) await runGit(gitConfig(args, '--unset-all', '--', key, ...values), args, context)
    })
  },
})
