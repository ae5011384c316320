// The steps of an orchestration: states that have other hosts, or a master, do the work.

import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { anything, dict, flag, keywords, listOf, text } from '../../functions/params.ts'
import { argumentList, askRunner, toCall } from '../../modules/shared/ask-fleet.ts'
import { declareState, type StateContext } from '../../states/declare.ts'
import { delegated, unforeseen } from '../../states/plan.ts'
import { outcome } from '../../states/result.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, toDict, type Value } from '../../value/value.ts'
import { fleetParams, runOnFleet } from './steps/fleet-step.ts'

export * from './steps/master-steps.ts'

const unsupported = 'ssh roster ret_config ret_kwargs'

const given = (values: Record<string, Value | string[] | undefined>): Dict =>
  toDict(new Map(Object.entries(values).filter(([, value]) => value !== undefined)))

const stateParams = {
  ...fleetParams,
  highstate: flag().default(false),
  sls: listOf(text()).optional(),
  top: text().optional(),
  test: flag().optional(),
  saltenv: text().optional(),
  pillarenv: text().optional(),
  pillar: dict().optional(),
  exclude: anything().optional(),
  queue: flag().optional(),
  concurrent: flag().optional(),
}

type StateArguments = Arguments<typeof stateParams>

function stateCall(args: StateArguments, test: boolean | undefined) {
  const { highstate, top, sls, saltenv, pillarenv, pillar, exclude, queue, concurrent } = args
  const options = { test, saltenv, pillarenv, pillar, exclude, queue, concurrent }
  if (highstate) return toCall('state.highstate', [], given(options))
  if (top) return toCall('state.top', [], given({ topfn: top, ...options }))
  if (sls?.length) return toCall('state.sls', [], given({ mods: sls, ...options }))
  throw new MusterError('usage', 'salt.state needs sls, top or highstate: True.')
}

function hasNews(states: Value): boolean {
  const isNews = (state: Value) => isDict(state) && (isTruthy(state.get('changes')) || state.get('result') === null)
  return isDict(states) && [...states.values()].some(isNews)
}

async function applyOnFleet(args: StateArguments, test: boolean | undefined, context: StateContext) {
  const step = await runOnFleet(args, stateCall(args, test), context, { keeps: hasNews })
  if (!step) return outcome(args.expect_minions === false, `No minions returned: none matches ${args.tgt}`)
  const changes = step.returns.size > 0 ? { out: 'highstate', ret: step.returns } : {}
  const changed = step.succeeded.filter((id) => step.returns.has(id))
  const clean = step.succeeded.filter((id) => !step.returns.has(id))
  const summary = step.hasFailed
    ? `Run failed on minions: ${step.failed.join(', ')}`
    : 'States ran successfully.' +
      (changed.length > 0 ? ` Updating ${changed.join(', ')}.` : '') +
      (clean.length > 0 ? ` No changes made to ${clean.join(', ')}.` : '')
  const result = step.hasFailed ? false : test && step.returns.size > 0 ? null : true
  return { ...outcome(result, [summary, ...step.causes].join('\n'), changes), __jid__: step.jid }
}

export const state = declareState({
  name: 'salt.state',
  help: 'Apply state files, or the highstate, on the hosts of a target.',
  params: stateParams,
  unsupported,
  ignored: 'orchestration_jid',
  plan: (args, context) =>
    delegated(
      () => applyOnFleet(args, true, context),
      () => applyOnFleet(args, args.test, context),
    ),
})

const functionParams = {
  ...fleetParams,
  arg: anything().optional(),
  kwarg: dict().optional(),
  fail_function: text().optional(),
}

async function callOnFleet(args: Arguments<typeof functionParams>, context: StateContext) {
  const { name, tgt, arg = [], fail_function } = args
  const words = typeof arg === 'string' ? arg.split(/\s+/).filter(Boolean) : [arg].flat()
  const step = await runOnFleet(args, toCall(name, words, args.kwarg), context, {
    keeps: () => true,
    falseFails: true,
    async objection(value) {
      if (value === false) return 'it returned False'
      const passes = !fail_function || isTruthy(await context.session.call(fail_function, [value]))
      return passes ? null : `${fail_function} rejected its return`
    },
  })
  if (!step) return outcome(false, `No minions responded: none matches ${tgt}`)
  const summary = step.hasFailed
    ? `Running function ${name} failed on minions: ${step.failed.join(', ')}`
    : `Function ran successfully. Function ${name} ran on ${step.succeeded.join(', ') || 'no host'}.`
  const changes = step.returns.size > 0 ? { ret: step.returns } : {}
  return { ...outcome(!step.hasFailed, [summary, ...step.causes].join('\n'), changes), __jid__: step.jid }
}

export const fun = declareState({
  name: 'salt.function',
  help: 'Call a function on the hosts of a target. A return of False is a failure.',
  params: functionParams,
  unsupported,
  plan(args, context) {
    const { name, tgt, fail_function } = args
    if (fail_function && (args.canary > 0 || args.max_fail !== undefined))
      throw new MusterError(
        'usage',
        'canary and max_fail cannot wait for fail_function. Have the function itself fail.',
      )
    return unforeseen(`Function ${name} would be executed on target ${tgt}`, () => callOnFleet(args, context))
  },
})

export const runner = declareState({
  name: 'salt.runner',
  help: "Call a runner on the master. Other arguments are the runner's own.",
  params: { name: text(), arg: argumentList, kwarg: dict().optional(), saltenv: text().optional(), kwargs: keywords() },
  plan: ({ name, arg, kwarg, saltenv, kwargs }, { session }) =>
    unforeseen(`Runner function '${name}' would be executed.`, async () => {
      let failed = false
      const fail = () => {
        failed = true
      }
      const call = toCall(name, arg, new Map([...(kwarg ?? []), ...given({ saltenv }), ...kwargs]))
      const value = await askRunner(call, { ...session.host, fail })
      failed ||= isDict(value) && value.has('Error')
      return outcome(!failed, `Runner function '${name}' ${failed ? 'failed' : 'executed'}.`, { return: value })
    }),
})
