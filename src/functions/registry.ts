// Finds functions by name, and loads each module on first use.

import { MusterError } from '../base/errors.ts'
import { nearest } from '../base/nearest.ts'
import { byCodeUnit } from '../base/order.ts'
import type { Declaration } from './declare.ts'

/** Resolves to declarations under any keys, as `import()` of a file that exports only declarations does. */
export type ModuleLoader<Context> = () => Promise<Record<string, Declaration<Context>>>

/** Each module's name, with what loads it. */
export type ModuleTable<Context> = Record<string, ModuleLoader<Context>>

/** Functions that come and go while the agent runs. They win over those of the tables. */
export interface Overlay<Context> {
  modules(): Promise<string[]>
  /** Empty for a module that the overlay lacks. Throws for one that is broken. */
  load(module: string): Promise<Declaration<Context>[]>
}

interface Loaded<Context> {
  functions: Map<string, Declaration<Context>>
  /** Why the overlay's part of the module is missing. */
  problem: unknown
}

export class Registry<Context> {
  readonly #tables: ModuleTable<Context>[]
  readonly #overlay: Overlay<Context> | undefined
  readonly #loaded = new Map<string, Loaded<Context>>()

  /** Tables may share a module's name. Its functions are then merged, and the later table wins. */
  constructor(tables: ModuleTable<Context>[], overlay?: Overlay<Context>) {
    this.#tables = tables
    this.#overlay = overlay
  }

  async modules(): Promise<string[]> {
    const added = (await this.#overlay?.modules()) ?? []
    return [...new Set([...this.#tables.flatMap(Object.keys), ...added])].sort()
  }

  /** Throws for an unknown function, naming the nearest one. */
  async find(fun: string): Promise<Declaration<Context>> {
    const { functions, problem } = await this.#load(moduleOf(fun))
    const found = functions.get(fun)
    if (found) return found
    if (problem) throw problem
    const module = nearest(moduleOf(fun), await this.modules(), Infinity)
    const names = (await this.list(module ? [module] : [])).map(({ name }) => name)
    const meant = nearest(fun, names, fun.length / 2)
    const hint = meant ? ` Did you mean '${meant}'?` : ''
    throw new MusterError('usage', `'${fun}' is not available.${hint}`)
  }

  /** The function, if its module has been used before. */
  peek(fun: string): Declaration<Context> | undefined {
    return this.#loaded.get(moduleOf(fun))?.functions.get(fun)
  }

  /** The functions of these modules, or of all, by name. A broken module is left out. */
  async list(modules?: string[]): Promise<Declaration<Context>[]> {
    const loads = await Promise.allSettled((modules ?? (await this.modules())).map((module) => this.#load(module)))
    const all = loads.flatMap((load) => (load.status === 'fulfilled' ? [...load.value.functions.values()] : []))
    return all.sort((a, b) => byCodeUnit(a.name, b.name))
  }

  /** Makes the next use of each module ask the overlay again. */
  forget(): void {
    this.#loaded.clear()
  }

  async #load(module: string): Promise<Loaded<Context>> {
    const known = this.#loaded.get(module)
    if (known) return known
    const loaders = this.#tables.flatMap((table) => (Object.hasOwn(table, module) && table[module]) || [])
    const all = (await Promise.all(loaders.map((load) => load()))).flatMap((exported) => Object.values(exported))
    // A broken plug-in must not take away the built-in functions of the same module.
    let problem: unknown
    try {
      all.push(...((await this.#overlay?.load(module)) ?? []))
    } catch (error) {
      problem = error
    }
    const loaded = { functions: new Map(all.map((declaration) => [declaration.name, declaration])), problem }
    // Unknown modules are not cached, or mistyped names would grow the map without bound.
    if (all.length > 0) this.#loaded.set(module, loaded)
    return loaded
  }
}

export function moduleOf(fun: string): string {
  return fun.split('.', 1)[0] ?? fun
}
