import { seconds, text } from '../functions/params.ts'
import { declare } from './context.ts'
import { argumentList, askFleet, askRunner, targetParam, targetType, toCall } from './shared/ask-fleet.ts'

const params = {
  tgt: targetParam(),
  fun: text(),
  arg: argumentList,
  tgt_type: targetType,
  timeout: seconds().optional(),
}

export const publish = declare({
  name: 'publish.publish',
  help: "Run a function on other minions, under the master's peer rules, and return each one's return.",
  params,
  async run(args, context) {
    const answers = await askFleet(args, toCall(args.fun, args.arg), context)
    return new Map(answers.map(({ id, ret }) => [id, ret]))
  },
})

export const fullData = declare({
  name: 'publish.full_data',
  help: "As publish.publish, with each target's retcode, outcome and reason.",
  params,
  async run(args, context) {
    const answers = await askFleet(args, toCall(args.fun, args.arg), context)
    return new Map(answers.map(({ id, ret, ...more }) => [id, { ret, ...more }]))
  },
})

export const runner = declare({
  name: 'publish.runner',
  help: 'Call a runner on a master, under its peer_run rules.',
  params: { fun: text(), arg: argumentList, timeout: seconds().optional() },
  run: ({ fun, arg }, context) => askRunner(toCall(fun, arg), context),
})
