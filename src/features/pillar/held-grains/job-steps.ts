// Works out, from a job's own record and this master's own files, the steps that the job had a host take.

import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { bindCall } from '../../../functions/bind.ts'
import type { Declaration } from '../../../functions/declare.ts'
import { type JobContext, NO_JOB } from '../../../functions/executor.ts'
import { anything, keywords, rest } from '../../../functions/params.ts'
import { Parts } from '../../../functions/parts.ts'
import { Registry } from '../../../functions/registry.ts'
import type { MasterContext } from '../../../jobs/master/context.ts'
import { builtIn } from '../../../modules/built-in.ts'
import type { FunctionContext } from '../../../modules/context.ts'
import { GrainSource } from '../../../modules/grains/source.ts'
import type { AgentContext } from '../../../net/agent-context.ts'
import { fileText } from '../../../os/file-text.ts'
import { parseSaltUrl, RECEIVE } from '../../../protocol/files.ts'
import type { Job } from '../../../protocol/history.ts'
import type { Call } from '../../../protocol/job.ts'
import type { Grant } from '../../../protocol/records.ts'
import { JobSecrets } from '../../../secrets/job-secrets.ts'
import type { Chunk } from '../../../states/compile/chunk.ts'
import { loadHigh } from '../../../states/compile/high.ts'
import { chunksAsWritten } from '../../../states/compile/low.ts'
import { merged } from '../../../states/merge.ts'
import { stateModules } from '../../../states/modules.ts'
import { dataSelection, singleState, topOf } from '../../../states/run/selection.ts'
import { Session } from '../../../states/session.ts'
import { stateTree } from '../../../states/tree.ts'
import { str } from '../../../value/python-text.ts'
import { traverse } from '../../../value/traverse.ts'
import { isTruthy } from '../../../value/truth.ts'
import { type Dict, dictOrEmpty, isDict, toDict, type Value } from '../../../value/value.ts'
import { Catalog } from '../../catalog.ts'
import { compileFor, pillarFiles } from '../compile-for.ts'
import { serveTemplate } from '../template-requests.ts'
import { pathOf, type Step, writesGrains } from './orders.ts'

type MasterServices = Pick<MasterContext, 'bulk' | 'log' | 'membership' | 'parts' | 'serve' | 'settings'>

const FUNCTIONS = new Registry<FunctionContext>([builtIn, stateModules])

/** A state file is written for its host, so on a master it may call only what reads data. */
const READS_DATA =
  /^(grains\.(get|items?|ls|filter_by|has_value|equals)|mine\.get|(pillar|config|defaults|slsutil|match)\.\w+)$/

const inert = (declaration: Declaration<FunctionContext>): Declaration<FunctionContext> =>
  READS_DATA.test(declaration.name)
    ? declaration
    : { ...declaration, params: { args: rest(anything()), kwargs: keywords() }, run: () => '' }

const INERT_FUNCTIONS = new Registry<FunctionContext>([
  Object.fromEntries(
    Object.keys({ ...builtIn, ...stateModules }).map((module) => [
      module,
      async () => Object.fromEntries((await FUNCTIONS.list([module])).map((each) => [each.name, inert(each)])),
    ]),
  ),
])

export const STATE_RUN = /^state\.(apply|sls|sls_id|highstate|top)$/

/** `grains` are the accepted ones, so nothing that the minion claims can steer the rendering. */
export async function stepsOf(host: MasterServices, job: Job, call: Call, grant: Grant, grains: Dict): Promise<Step[]> {
  const args = toDict(bindCall(await FUNCTIONS.find(call.fun), call))
  const step = { fun: call.fun, args }
  if (isTruthy(args.get('test'))) return []
  if (call.fun === RECEIVE) return received(host, step)
  const isStates = call.fun.startsWith('state.')
  if (!isStates && !needsContent(step)) return [step]

  const session = await sessionFor(host, job, grant, grains, args)
  const chunks = isStates ? await chunksOf(session, step) : []
  const steps = chunks.map(({ module, fun, name, args: rest, env }) => ({
    fun: `${module}.${fun}`,
    args: toDict(new Map([['saltenv', env], ...rest, ['name', name]])),
  }))
  for (const each of isStates ? steps : [step]) {
    const content = needsContent(each) ? await contentOf(session, each).catch(() => null) : null
    if (content !== null) each.args.set('content', content)
  }
  return isStates ? steps : [step]
}

const needsContent = (step: Step): boolean => writesGrains(step) || step.fun === 'cmd.script'

async function sessionFor(
  host: MasterServices,
  job: Job,
  { id, site }: Grant,
  accepted: Dict,
  args: Dict,
): Promise<Session> {
  const option = (key: string): string | null => (args.get(key) == null ? null : str(args.get(key) ?? null))
  const grains = new Map([...accepted, ['id', id], ['site', site]])
  const signal = AbortSignal.timeout(limits.pillarCompileMaxMs)
  const files = pillarFiles(host, job.git ?? (await host.bulk?.revisions?.newest(signal)))
  const pillarenv = option('pillarenv')
  const own = await compileFor(host, { id, grains, pillarenv }, files, signal).catch((): Dict => new Map())
  const settings = { ...host.settings, id, states: { ...host.settings.states, masterless: true } }
  const refuse = (): never => {
    throw new MusterError('unavailable', 'a master runs nothing for a state file that it only reads')
  }
  const askMaster: JobContext['askMaster'] = (request) => serveTemplate(host, request, id, signal)
  const reading = { ...NO_JOB, user: job.user, unmasked: true, signal, files, askMaster }
  const context: FunctionContext = {
    ...reading,
    secrets: new JobSecrets(reading, settings),
    settings,
    config: settings.raw,
    log: host.log,
    functions: INERT_FUNCTIONS,
    library: new Parts(host.parts.get(Catalog).states),
    grainSource: new GrainSource(settings, host.log),
    grains: async () => grains,
    call: refuse,
    attempt: refuse,
    fail() {},
  }
  const given = args.get('pillar')
  const pillar = merged(own, dictOrEmpty(given))
  return new Session(context, {
    tree: stateTree(context),
    pillar,
    grains,
    saltenv: option('saltenv'),
    pillarenv,
    test: false,
  })
}

async function chunksOf(session: Session, { fun, args }: Step): Promise<Chunk[]> {
  const [data, kwargs, mods] = [args.get('data'), args.get('kwargs'), args.get('mods')]
  if (isDict(data)) return chunksAsWritten(await dataSelection(fun, data).load(session))
  if (isDict(kwargs)) {
    const single = singleState({ fun: str(args.get('fun') ?? ''), name: str(args.get('name') ?? ''), kwargs })
    return chunksAsWritten(await dataSelection(fun, single).load(session))
  }
  const top = args.get('topfn')
  const wanted = Array.isArray(mods)
    ? mods.map((name) => ({ env: session.saltenv ?? 'base', name: str(name) }))
    : ((await topOf(session, top ? str(top) : undefined)) ?? [])
  const load = async (some: typeof wanted) => chunksAsWritten(await loadHigh(session, some))
  // One file that renders only on its host must not hide the others, so fall back to loading each alone.
  return load(wanted).catch(async () => {
    const chunks: Chunk[] = []
    for (const one of wanted) chunks.push(...(await load([one]).catch(() => [])))
    return chunks
  })
}

async function contentOf(session: Session, { fun, args }: Step): Promise<Value> {
  const fromPillar = [args.get('contents_pillar') ?? args.get('dataset_pillar') ?? []].flat()
  const inline =
    args.get('contents') ??
    args.get('dataset') ??
    (fun === 'file.write' ? (args.get('args') ?? args.get('lines')) : null)
  const parts = [inline ?? fromPillar.map((path) => traverse(session.pillar, str(path), ':') ?? '')].flat()
  if (isDict(parts[0])) return parts[0]
  const env = str(args.get('saltenv') ?? 'base')
  let text = parts.length > 0 ? parts.map(str).join('\n') : null
  for (const source of [args.get('source') ?? args.get(fun.startsWith('cp.') ? 'path' : 'name') ?? []].flat()) {
    const served = parseSaltUrl(str(source), env)
    text ??= served && (await session.text(served.saltenv, served.path))
  }
  if (text === null || !isTruthy(args.get('template'))) return text
  const variables = [args.get('defaults'), args.get('context')].flatMap((each) => (isDict(each) ? [...each] : []))
  return session.renderTemplate({ file: 'grains', text }, env, variables)
}

/** The steps of a `muster cp`. Only the master that ran it has its files, and the others replicate its decision. */
async function received({ settings }: Pick<AgentContext, 'settings'>, step: Step): Promise<Step[]> {
  const steps: Step[] = []
  for (const source of [step.args.get('sources') ?? []].flat()) {
    const [name, hash] = [traverse(source, 'name', ':'), traverse(source, 'file:hash', ':')]
    const dest = [pathOf(step), `${pathOf(step)}/${str(name ?? '')}`].find((path) =>
      writesGrains({ fun: RECEIVE, args: toDict({ dest: path }) }),
    )
    if (dest && hash) {
      const content = fileText(await readFile(join(settings.dataDir, 'sent', str(hash))), dest)
      steps.push({ fun: RECEIVE, args: toDict({ dest, content }) })
    }
  }
  return steps
}
