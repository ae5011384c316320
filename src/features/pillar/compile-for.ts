// Compiles pillars on a master, a few at a time.

import { limits } from '../../base/limits.ts'
import { Semaphore } from '../../base/semaphore.ts'
import type { Settings } from '../../config/settings.ts'
import type { StateSettings } from '../../config/states.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { FileClient } from '../../protocol/files.ts'
import type { Revision } from '../../protocol/revision.ts'
import { localFiles } from '../../sources/local-files.ts'
import type { PillarRequest } from '../../states/ask-pillar.ts'
import type { Dict } from '../../value/value.ts'
import { Catalog } from '../catalog.ts'
import { PillarCompiler } from './compiler.ts'
import { serveTemplate } from './template-requests.ts'

type MasterServices = Pick<MasterContext, 'log' | 'membership' | 'parts' | 'serve' | 'settings'>

/** Keyed by the settings, so that a reload gets a new compiler. */
const compilers = new WeakMap<StateSettings, PillarCompiler>()

/** One for each master. Its settings stay one object, through every reload. */
const turnsByHost = new WeakMap<Settings, Semaphore>()

/** The files that pillars are compiled from, at this revision of the git remotes if there are any. */
export function pillarFiles(
  { settings, log }: Pick<AgentContext, 'log' | 'settings'>,
  revision: Revision | undefined,
): FileClient {
  return localFiles(settings, log, revision ?? null)
}

/** Compiles one pillar, once fewer than `pillarCompilesMax` are running. Throws a `PillarFault`. */
export async function compileFor(
  host: MasterServices,
  request: PillarRequest,
  files: FileClient,
  signal: AbortSignal,
): Promise<Dict> {
  const compiler =
    compilers.get(host.settings.states) ??
    new PillarCompiler(host.parts.get(Catalog), host.settings, host.log, (...asked) => serveTemplate(host, ...asked))
  const turns = turnsByHost.get(host.settings) ?? new Semaphore(limits.pillarCompilesMax)
  compilers.set(host.settings.states, compiler)
  turnsByHost.set(host.settings, turns)
  const release = await turns.take(signal)
  return compiler.compile(request, files, signal).finally(release)
}
