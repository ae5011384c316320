// What a run is to apply: the highstate, named files, or states given as data.
import { MusterError } from '../../base/errors.ts'
import type { Source } from '../../render/context.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, toDict } from '../../value/value.ts'
import { type High, highOf, loadHigh, renderSls } from '../compile/high.ts'
import { readTop, type Wanted } from '../compile/top.ts'
import type { Session } from '../session.ts'

export interface Selection {
  /** The function that was called, and the names under which `state.disable` stops it. */
  fun: string
  names: string[]
  load(session: Session): Promise<High>
  /** For a highstate: the environments whose plug-ins it syncs first. */
  environments?(session: Session): Promise<string[]>
  /** Runs only the states of this ID, with their requisites. */
  onlyId?: string
}

export function topOf(session: Session, file?: string): Promise<Wanted[] | null> {
  const { topFile, topMerging, envOrder, defaultTop } = session.host.settings.states
  return readTop(session, { file: file ?? topFile, merging: topMerging, envOrder, defaultTop })
}

async function requireTop(session: Session, file?: string): Promise<Wanted[]> {
  const wanted = await topOf(session, file)
  if (wanted?.length) return wanted
  const { id, states } = session.host.settings
  const cause = wanted ? `No target of the top file matches ${id}` : `There is no ${file ?? states.topFile}`
  throw new MusterError('usage', `${cause}, so there is no highstate. To apply one file: state.apply NAME`)
}

export const loadTop = async (session: Session) => loadHigh(session, await requireTop(session))

export function loadNamed(session: Session, names: string[]): Promise<High> {
  return loadHigh(
    session,
    names.map((name) => ({ env: session.saltenv ?? 'base', name })),
  )
}

export function topSelection(fun: string, file?: string): Selection {
  const wanted = new WeakMap<Session, Wanted[]>()
  async function wantedBy(session: Session): Promise<Wanted[]> {
    const found = wanted.get(session) ?? (await requireTop(session, file))
    wanted.set(session, found)
    return found
  }
  return {
    fun,
    names: ['highstate'],
    environments: async (session) => [...new Set((await wantedBy(session)).map(({ env }) => env))],
    load: async (session) => loadHigh(session, await wantedBy(session)),
  }
}

/** With no names, the highstate. */
export function filesSelection(fun: string, names: string[] | undefined): Selection {
  if (names?.length === 0) throw new MusterError('usage', `${fun} got an empty list of state files.`)
  return names ? { fun, names, load: (each) => loadNamed(each, names) } : topSelection(fun)
}

export function dataSelection(fun: string, data: Dict): Selection {
  const source = { file: fun, text: '' }
  return {
    fun,
    names: [],
    load: (each) => highOf(each, toDict(data), { sls: '', env: each.saltenv ?? 'base', source }),
  }
}

/** For a state file from outside the tree. */
export function templateSelection(
  fun: string,
  read: (session: Session) => Promise<Source>,
  mayInclude: boolean,
): Selection {
  async function load(session: Session): Promise<High> {
    const origin = { sls: '', env: session.saltenv ?? 'base', source: await read(session) }
    const data = await renderSls(session, origin)
    const key = ['include', 'exclude', 'extends'].find((each) => data.has(each))
    if (key && !mayInclude)
      throw new MusterError(
        'usage',
        `The '${key}' declaration found on '${origin.source.file}' is invalid when rendering single templates`,
      )
    return highOf(session, data, origin)
  }
  return { fun, names: [], load }
}

/** Salt's run options that muster lacks. They are refused: as a state's arguments they would only get a warning. */
const UNSUPPORTED_OPTIONS = ['mock', 'localconfig', 'pillar_enc']

export function singleState({ fun, name, kwargs }: { fun: string; name: string; kwargs: Dict }): Dict {
  const refused = UNSUPPORTED_OPTIONS.find((key) => isTruthy(kwargs.get(key)))
  if (refused) throw new MusterError('usage', `muster does not support '${refused}' in a run.`)
  return new Map([[name, new Map([[fun, [...kwargs].map((pair) => new Map([pair]))]])]])
}
