import type { Arguments } from '../../functions/declare.ts'
import { anything, dict, flag, keywords, text } from '../../functions/params.ts'
import { declareState, type StateContext } from '../../states/declare.ts'
import { change, unchanged } from '../../states/plan.ts'
import { toDict } from '../../value/value.ts'

const allOrSome = anything().default(false)

const params = {
  name: text(),
  data: dict().optional(),
  preload: anything().optional(),
  with_env: allOrSome,
  with_grains: allOrSome,
  with_pillar: allOrSome,
  show_changed: flag().default(true),
  kwargs: keywords(),
}

function fire({ name, show_changed, kwargs, ...options }: Arguments<typeof params>, context: StateContext) {
  return change([], ['Event', 'fired'], show_changed ? { tag: name, data: options.data } : {}, () =>
    context.session.call('event.send', [name], new Map([...kwargs, ...toDict(options)])),
  )
}

export const send = declareState({
  name: 'event.send',
  help: 'Send an event to the fleet, with the name as its tag.',
  params,
  plan: fire,
})

export const fireMaster = declareState({ ...send, name: 'event.fire_master', help: 'The same as event.send.' })

export const wait = declareState({
  name: 'event.wait',
  help: 'Send an event when a state that this one watches has changed.',
  params,
  plan: () => unchanged(),
  react: fire,
})
