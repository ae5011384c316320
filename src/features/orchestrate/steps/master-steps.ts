// The steps that only a master can take.
import { globToRegExp } from '../../../base/glob.ts'
import { dict, keywords, listOf, oneOf, seconds, text } from '../../../functions/params.ts'
import { argumentList, toCall } from '../../../modules/shared/ask-fleet.ts'
import { declareState } from '../../../states/declare.ts'
import { unforeseen } from '../../../states/plan.ts'
import { outcome } from '../../../states/result.ts'
import { str } from '../../../value/python-text.ts'
import { type Dict, isDict } from '../../../value/value.ts'
import { orchestratorOf } from '../orchestrator.ts'

export const wheel = declareState({
  name: 'salt.wheel',
  help: "Call a wheel function, such as key.accept, on the master. Other arguments are the function's own.",
  params: { name: text(), arg: argumentList, kwarg: dict().optional(), kwargs: keywords() },
  plan({ name, arg, kwarg, kwargs }, { session }) {
    const master = orchestratorOf(session.host, 'salt.wheel')
    return unforeseen(`Wheel function '${name}' would be executed.`, async () => {
      const { jid, value, success } = await master.wheel(toCall(name, arg, new Map([...(kwarg ?? []), ...kwargs])))
      const comment = `Wheel function '${name}' ${success ? 'executed' : 'failed'}.`
      return { ...outcome(success, comment, { return: value }), __jid__: jid }
    })
  },
})

/** The names under `key` in an event. What a minion sends with `event.send` is nested under `data`. */
function namedBy(data: Dict, key: string): string[] {
  const inner = data.get('data')
  return [data.get(key) ?? (isDict(inner) ? inner.get(key) : null) ?? []].flat().map(str)
}

export const waitForEvent = declareState({
  name: 'salt.wait_for_event',
  help: 'Wait until an event whose tag matches a glob has come for each of id_list, since the orchestration began.',
  params: {
    name: text(),
    id_list: listOf(text()),
    event_id: text().default('id'),
    timeout: seconds().default(300),
    node: oneOf('master').default('master'),
  },
  plan({ name, id_list, event_id, timeout }, { chunk, session: { host } }) {
    const master = orchestratorOf(host, 'salt.wait_for_event')
    return unforeseen(`Orchestration would wait for event '${name}'`, async () => {
      const awaited = new Set(id_list)
      if (awaited.size === 0) return outcome(true, 'id_list is empty, so there is no event to wait for.')
      host.output(`${'waiting'.padEnd(12)} salt.wait_for_event ${chunk.id}\n`)
      const [glob, startedMs] = [globToRegExp(name), performance.now()]
      const timeUp = new AbortController()
      const timer = setTimeout(() => timeUp.abort(), timeout * 1000)
      const seen: string[] = []
      try {
        for await (const { id, data } of master.events(
          (tag) => glob.test(tag),
          AbortSignal.any([host.signal, timeUp.signal]),
        )) {
          for (const each of namedBy(data, event_id)) {
            if (master.spentEvents.has(`${id} ${each}`) || !awaited.delete(each)) continue
            master.spentEvents.add(`${id} ${each}`)
            seen.push(each)
          }
          if (awaited.size === 0) break
        }
      } finally {
        clearTimeout(timer)
      }
      host.signal.throwIfAborted()
      const changes = seen.length > 0 ? { minions_seen: seen } : {}
      if (awaited.size > 0)
        return outcome(false, `Timeout value reached. No event came for ${[...awaited].join(', ')}.`, changes)
      return outcome(
        true,
        `All events seen in ${((performance.now() - startedMs) / 1000).toFixed(1)} seconds.`,
        changes,
      )
    })
  },
})
