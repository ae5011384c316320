// Runs functions in this process, with no agent.

import { Readable } from 'node:stream'
import { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import { catalog } from '../features/list.ts'
import { isMineRequest } from '../features/mine/protocol.ts'
import { type Execution, NO_JOB } from '../functions/executor.ts'
import { createLogger } from '../logging/logger.ts'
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
    askMaster(request) {
      // With no fleet the mine is empty, as in Salt, so that a formula which reads it still renders.
      if (isMineRequest(request)) return Readable.from([])
      throw new MusterError('unavailable', 'this function needs a master. Call it without --local.')
    },
    files: localFiles(settings, log),
  })
}
