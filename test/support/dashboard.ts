// A master that serves the dashboard, with a user who may do anything, one who may do little, and one who mostly looks.
import { execFileSync } from 'node:child_process'
import { CHILD_ENV, MUSTER_BIN, type ProcessHost } from '../../scripts/simnet/process-host.ts'
import { batches } from '../../src/base/batches.ts'
import { askAgent } from '../../src/net/control/client.ts'

export const PASSWORD = 'correct horse battery'

export function dashboardConfig(api: string) {
  const rules = {
    ada: ['.*', '@jobs', '@runner', '@wheel'],
    bob: [{ 'web*': ['test.ping'] }],
    cy: [{ '@runner': ['manage.status'] }, { '@wheel': ['key.list_all', 'key.reject'] }],
  }
  return { api, external_auth: { auto: rules } }
}

export function addUser(master: ProcessHost, name: string): void {
  const words = [MUSTER_BIN, '-c', master.dir, 'user', 'add', name, '--password-stdin']
  execFileSync(process.execPath, words, { input: PASSWORD, env: CHILD_ENV, stdio: 'pipe' })
}

/** Adds jobs that end at once to a master's history, and gives their jids. They go to an id that no host has. */
export async function fillHistory(master: ProcessHost, count: number): Promise<string[]> {
  const jids: string[] = []
  const submit = async (number: number): Promise<void> => {
    const submission = {
      target: { type: 'list' as const, expression: 'nobody', delimiter: ':', site: null },
      calls: [{ fun: 'test.echo', words: [`filler-${number}`], unparsed: [], typed: null }],
      ...{ timeoutMs: null, deliverWithinMs: null, rollout: null, subset: null, safeLimit: null, safeWindow: null },
    }
    const request = { type: 'exec', submission, user: 'cron', detach: true, stream: false } as const
    for await (const reply of askAgent({ configDir: master.dir }, request))
      if (reply.type === 'job') jids.push(reply.job.jid)
  }
  for (const some of batches(
    Array.from({ length: count }, (_, number) => number),
    40,
  ))
    await Promise.all(some.map(submit))
  return jids.sort()
}
