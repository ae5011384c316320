// Everything that a state tree can call, from the same declarations that run it.

import { catalog } from '../../features/list.ts'
import { takes } from '../../functions/bind.ts'
import type { Signature } from '../../functions/declare.ts'
import { moduleOf, Registry } from '../../functions/registry.ts'
import type { StateFunction } from '../../states/declare.ts'

const NOUNS = { function: 'function', state: 'state', runner: 'runner', wheel: 'wheel function' }

export type Callable = keyof typeof NOUNS

/** Each plug-in's file, by the name of its module. */
export type PlugIns = Partial<Record<Callable, Map<string, string>>>

export interface FunctionCatalog {
  /** Why the function cannot be called with these keywords, or null if it can. */
  fault(kind: Callable, name: string, keywords?: string[]): string | null
  /** Undefined for an unknown state, and for one that a plug-in may replace. */
  state(name: string): StateFunction | undefined
}

const byName = <T extends Signature>(all: T[]) => new Map(all.map((each) => [each.name, each]))

/** A JavaScript plug-in is taken to have whatever is asked of it, since only running it could tell. */
export async function loadFunctionCatalog(plugIns: PlugIns): Promise<FunctionCatalog> {
  const declared = {
    function: byName(await new Registry(catalog.functions).list()),
    state: byName(await catalog.states.all()),
    runner: byName(await catalog.runner.list()),
    wheel: byName(await catalog.wheel.list()),
  }
  const fileOf = (kind: Callable, name: string) => plugIns[kind]?.get(moduleOf(name))
  const isPluggedIn = (kind: Callable, name: string) => fileOf(kind, name)?.endsWith('.py') === false
  return {
    state: (name) => (isPluggedIn('state', name) ? undefined : declared.state.get(name)),
    fault(kind, name, keywords = []) {
      if (isPluggedIn(kind, name)) return null
      if (name.endsWith('*') && [...declared[kind].keys()].some((each) => each.startsWith(name.slice(0, -1))))
        return null
      const [signature, file] = [declared[kind].get(name), fileOf(kind, name)]
      if (!signature) return file ? `${name} is written in Python, in ${file}` : `there is no ${NOUNS[kind]} ${name}`
      const unknown = keywords.find((key) => !takes(signature, key))
      return unknown ? `${name} has no argument ${unknown}` : null
    },
  }
}
