// A crowd as a process of its own. It takes an agent's flags, and the ids of its minions.
import { parseArgs } from 'node:util'
import { batches } from '../../../src/base/batches.ts'
import type { World } from '../../../src/net/world.ts'
import type { Call } from '../../../src/protocol/job.ts'
import { Crowd } from '../crowd.ts'
import { until } from '../until.ts'

/** They share one thread. On a busy machine, more handshakes at once all outlast their time-out, and none gets in. */
const JOINS_AT_ONCE = 8

const text = { type: 'string', default: '' } as const
const { values } = parseArgs({
  allowPositionals: true,
  options: { dir: { ...text, short: 'c' }, join: text, token: text, ids: text },
})

/** A job learns its host from the environment, which the minions of a crowd share. */
function withOwnId(world: World, id: string): World {
  const named = (call: Call): Call =>
    call.words[0]?.includes('SIMNET_ID') ? { ...call, words: [...call.words, `env={"SIMNET_ID": "${id}"}`] } : call
  return {
    ...world,
    createExecutor(...args) {
      const executor = world.createExecutor(...args)
      const execute = executor.execute.bind(executor)
      executor.execute = (calls, context) => execute(calls.map(named), context)
      return executor
    },
  }
}

const crowd = new Crowd()
process.once('SIGTERM', () => void crowd.stop().then(() => process.exit(0)))
const { dir, ids, join, token } = values
for (const some of batches(ids.split(','), JOINS_AT_ONCE)) {
  await crowd.start({ root: dir, ids: some, join: join.split(','), token, adapt: withOwnId })
  for (const id of some) await until(`${id} to be linked`, () => isLinked(id), Number.POSITIVE_INFINITY)
}

async function isLinked(id: string): Promise<boolean> {
  for await (const reply of crowd.agents.get(id)?.control({ type: 'status' }, new AbortController().signal) ?? []) {
    if (reply.type === 'status') return reply.status.uplinks.some(({ linked }) => linked)
  }
  return false
}
