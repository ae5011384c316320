// Renders state files and those that they include into one set of declarations: Salt's high data.

import { append } from '../../base/batches.ts'
import { type Source, slsVariables } from '../../render/context.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, isDict, toDict, type Value } from '../../value/value.ts'
import type { Session } from '../session.ts'
import { isNameInSls } from './names.ts'
import { absoluteName, expandName, faultAt, findSls, missingSls } from './sls.ts'
import type { Wanted } from './top.ts'

export interface Origin {
  sls: string
  env: string
  source: Source
}

/** What stands under one ID. Each module's list holds its function's name, and one-key dicts of arguments. */
export interface Declared extends Origin {
  id: string
  modules: Map<string, Value[]>
}

export interface High {
  declared: Map<string, Declared>
  extensions: Declared[]
  exclusions: Value[]
  /** The names that each file includes. */
  includes: Map<string, string[]>
}

/** States with no `order` are numbered from here as they are read, so that any explicit order comes first. */
const FIRST_ORDER = 10_000n

export async function loadHigh(session: Session, wanted: Wanted[]): Promise<High> {
  const loader = new Loader(session)
  for (const { env, name, optional } of wanted) {
    for (const sls of await expandName(session, env, name))
      if (!(await loader.load(env, sls)) && !optional) throw missingSls(sls, env)
  }
  return loader.high
}

/** For declarations that come from no file. */
export async function highOf(session: Session, data: Dict, origin: Origin): Promise<High> {
  const loader = new Loader(session)
  await loader.add(data, origin)
  return loader.high
}

export async function renderSls(session: Session, { sls, env, source }: Origin): Promise<Dict> {
  const data = (await session.render(source, env, slsVariables(sls, source.file), { isName: isNameInSls })) ?? new Map()
  if (!isDict(data)) throw faultAt(source, '', 'a state file must map IDs to states')
  return data
}

class Loader {
  readonly high: High = { declared: new Map(), extensions: [], exclusions: [], includes: new Map() }
  readonly #session: Session
  readonly #seen = new Set<string>()
  #order = FIRST_ORDER

  constructor(session: Session) {
    this.#session = session
  }

  /** False if there is no such file. */
  async load(env: string, sls: string): Promise<boolean> {
    const source = await findSls(this.#session, env, sls)
    if (!source) return false
    if (this.#seen.has(`${env}:${source.file}`)) return true
    this.#seen.add(`${env}:${source.file}`)
    await this.add(await renderSls(this.#session, { sls, env, source }), { sls, env, source })
    return true
  }

  async add(data: Dict, origin: Origin): Promise<void> {
    const list = (key: string): Value[] => {
      const items = data.get(key) ?? []
      if (!Array.isArray(items)) throw faultAt(origin.source, key, `${key} must be a list`)
      return items
    }
    for (const item of list('include')) await this.#include(item, origin)
    this.high.exclusions.push(...list('exclude'))

    const extend = data.get('extend') ?? new Map<Value, Value>()
    if (!isDict(extend)) throw faultAt(origin.source, 'extend', 'extend must map IDs to states')
    for (const [id, body] of extend) this.high.extensions.push(readDeclared(str(id), body, origin))

    for (const [id, body] of data) {
      if (id !== 'include' && id !== 'exclude' && id !== 'extend' && !str(id).startsWith('__'))
        this.#declare(readDeclared(str(id), body, origin))
    }
  }

  async #include(item: Value, { sls, env, source }: Origin): Promise<void> {
    const [from, written] = (isDict(item) && [...item][0]) || [env, item]
    for (const name of await expandName(this.#session, str(from), absoluteName(str(written), sls, source))) {
      append(this.high.includes, sls, name)
      if (!(await this.load(str(from), name))) throw faultAt(source, str(written), missingSls(name, str(from)).message)
    }
  }

  #declare(declared: Declared): void {
    const { id, source, modules } = declared
    const other = this.high.declared.get(id)
    if (other) throw faultAt(source, id, `the ID '${id}' is also in ${other.env}:${other.sls}, and IDs must be unique`)
    for (const items of modules.values()) {
      if (!items.some((item) => isDict(item) && item.has('order'))) items.push(toDict({ order: this.#order++ }))
    }
    this.high.declared.set(id, declared)
  }
}

/** Turns `pkg.installed: [...]` and a bare `pkg.installed` into `pkg: [..., installed]`. */
function readDeclared(id: string, written: Value, origin: Origin): Declared {
  const fault = (reason: string) => faultAt(origin.source, id, `'${id}' ${reason}`)
  const body = typeof written === 'string' && written.includes('.') ? new Map([[written, []]]) : written
  if (!isDict(body)) throw fault('must hold states such as file.managed')
  const entries = [...body].map(([key, items]) => ({ key: str(key), items })).filter(({ key }) => !key.startsWith('__'))
  const modules = new Map<string, Value[]>()
  // Salt numbers the states that are written in the split form first.
  for (const { key, items } of entries.sort((a, b) => Number(a.key.includes('.')) - Number(b.key.includes('.')))) {
    const [module = key, ...fun] = key.split('.')
    if (!Array.isArray(items)) throw fault(`needs a list of arguments under ${key}, or no colon after it`)
    if (modules.has(module)) throw fault(`has two states of the module ${module}; give one another ID`)
    modules.set(module, fun.length > 0 ? [...items, fun.join('.')] : [...items])
  }
  return { ...origin, id, modules }
}

/** As `state.show_sls` gives it. */
export function showHigh({ declared, extensions, exclusions }: High): Dict {
  const entry = ({ id, modules, sls, env }: Declared): [Value, Value] => [
    id,
    new Map<Value, Value>([...modules, ['__sls__', sls], ['__env__', env]]),
  ]
  const shown = new Map([...declared.values()].map(entry))
  if (extensions.length > 0)
    shown.set(
      '__extend__',
      extensions.map((each) => new Map([entry(each)])),
    )
  if (exclusions.length > 0) shown.set('__exclude__', exclusions)
  return shown
}
