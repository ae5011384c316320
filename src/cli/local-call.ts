// Runs functions in this process, with no agent.

import { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import { type Execution, NO_JOB } from '../functions/executor.ts'
import { createLogger } from '../logging/logger.ts'
import { catalog } from '../node/features.ts'
import type { Call } from '../protocol/job.ts'
import { localFiles } from '../sources/local-files.ts'
import { currentUser } from './client.ts'

export function callLocally(settings: Settings, calls: Call[], signal: AbortSignal): Promise<Execution> {
  const masterless = { ...settings, states: { ...settings.states, masterless: true } }
  const log = createLogger(settings.logLevel)
  return catalog.executor(masterless, log).execute(calls, {
    ...NO_JOB,
    user: currentUser(),
    signal,
    async *askMaster({ type }) {
      // With no fleet the mine is empty, as in Salt, so that a formula which reads it still renders.
      if (type === 'mine-get') return yield { type: 'mine', found: [] }
      throw new MusterError('unavailable', 'this function needs a master. Call it without --local.')
    },
    files: localFiles(settings, log),
  })
}
