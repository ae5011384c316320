// A minion's executor in a temporary directory, with the agent's side of a job played by the test.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { catalog } from '../../src/features/list.ts'
import { loadSettings } from '../../src/features/settings.ts'
import type { JobContext } from '../../src/functions/executor.ts'
import type { Call } from '../../src/protocol/job.ts'
import { readsSecrets } from '../../src/secrets/readers.ts'
import { localFiles } from '../../src/sources/local-files.ts'
import { Float, type Value } from '../../src/value/value.ts'

export const call = (fun: string, ...words: string[]): Call => ({ fun, words, unparsed: [], typed: null })

/** A value as JSON would give it, for short expectations. */
export function plain(value: Value): unknown {
  if (typeof value === 'bigint') return Number(value)
  if (value instanceof Float) return value.value
  if (Array.isArray(value)) return value.map(plain)
  return value instanceof Map ? Object.fromEntries([...value].map(([key, item]) => [key, plain(item)])) : value
}

export function minion(
  config: (dir: string) => Record<string, unknown> = () => ({}),
  more?: Parameters<typeof catalog.executor>[2],
) {
  const dir = mkdtempSync(join(tmpdir(), 'muster-test-'))
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }))
  const raw = config(dir)
  const logged: string[] = []
  const record = (fields: object, message: string) => logged.push(JSON.stringify({ ...fields, message }))
  writeFileSync(join(dir, 'muster.yaml'), JSON.stringify({ id: 'web1', ...raw }))
  const { settings } = loadSettings(dir)
  const log = { debug: record, info: record, warn: record, error: record }
  const executor = catalog.executor(settings, log, more)

  async function execute(calls: Call | Call[], job: Partial<JobContext> = {}) {
    const execution = await executor.execute([calls].flat(), {
      jid: '20240115102030057801',
      user: 'root',
      signal: new AbortController().signal,
      output() {},
      spawned() {},
      announceAbsence: () => Promise.reject(new Error('the test expects no absence')),
      resumed: undefined,
      askMaster() {
        throw new Error('the test expects no request')
      },
      files: localFiles(settings, log),
      running: () => [],
      cancel: () => false,
      ...job,
    })
    return { ...execution, value: plain(execution.value) }
  }

  return {
    dir,
    executor,
    logged,
    execute,
    run: (fun: string, ...words: string[]) => execute(call(fun, ...words)),
    /** The return of a function that must succeed, as its caller gets it. */
    async value(fun: string, ...words: string[]) {
      const asked = call(fun, ...words)
      const { value, failure, whole } = await execute(readsSecrets(asked) ? { ...asked, sealTo: 'the caller' } : asked)
      if (failure !== null) throw new Error(`${fun} failed: ${failure}: ${JSON.stringify(value)}`)
      return whole ? plain(whole.value) : value
    },
    failure: async (fun: string, ...words: string[]) => (await execute(call(fun, ...words))).failure,
  }
}
