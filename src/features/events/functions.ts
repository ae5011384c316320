// Events from a minion to the fleet.
import { MusterError } from '../../base/errors.ts'
import { anything, dict, flag, keywords, text } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, toDict, type Value } from '../../value/value.ts'

async function fire(tag: string, data: Value, { emit }: FunctionContext): Promise<boolean> {
  if (!emit) throw new MusterError('unavailable', 'only a minion or a master can send an event, and not with --local.')
  await emit(tag, data)
  return true
}

/** `wanted` is True for the whole dict, or a list of the keys to keep. */
function subset(whole: Value, wanted: Value): Value {
  return isDict(whole) && Array.isArray(wanted) ? new Map([...whole].filter(([key]) => wanted.includes(key))) : whole
}

const allOrSome = anything().default(false)

export const send = declare({
  name: 'event.send',
  help: 'Send an event to the fleet. It waits on the disk while no master is in reach. Keywords are added to its data.',
  params: {
    tag: text(),
    data: dict().optional(),
    preload: anything().optional(),
    with_env: allOrSome,
    with_grains: allOrSome,
    with_pillar: allOrSome,
    with_env_opts: flag().default(false),
    kwargs: keywords(),
  },
  async run({ tag, data = new Map(), with_env, with_grains, with_pillar, with_env_opts, kwargs }, context) {
    const { saltenv, pillarenv } = context.settings.states
    const more: Dict = toDict({
      ...(isTruthy(with_env) && { environ: subset(toDict(process.env), with_env) }),
      ...(isTruthy(with_grains) && { grains: subset(await context.grains(), with_grains) }),
      ...(isTruthy(with_pillar) && { pillar: subset(await context.call('pillar.items'), with_pillar) }),
      ...(with_env_opts && { saltenv: saltenv ?? 'base', pillarenv }),
    })
    const job = context.running().find(({ jid }) => jid === context.jid)
    const isTheJob = job?.calls.some(({ fun }) => fun === 'event.send')
    const published = isTheJob
      ? toDict({ __pub_fun: 'event.send', __pub_jid: context.jid, __pub_user: context.user })
      : []
    return fire(tag, new Map([...more, ...kwargs, ...published, ...data]), context)
  },
})

export const fireMaster = declare({
  name: 'event.fire_master',
  help: 'Send an event whose data is any value.',
  params: { data: anything(), tag: text(), preload: anything().optional() },
  run: ({ data, tag }, context) => fire(tag, data, context),
})
