import { anything, flag, listOf, text } from '../../functions/params.ts'
import { str } from '../../value/python-text.ts'
import { traverse } from '../../value/traverse.ts'
import { isDict, type Value } from '../../value/value.ts'
import { declareState } from '../declare.ts'
import { delegated, failed, type Plan, reportingChange, unchanged } from '../plan.ts'
import { outcome } from '../result.ts'

const name = text()
const PRETENDED = { testing: { old: 'Unchanged', new: 'Something pretended to change' } }

function pretend(result: boolean, changes: boolean, comment = result ? 'Success!' : 'Failure!'): Plan {
  if (!result) return failed(comment, changes ? PRETENDED : {})
  if (!changes) return unchanged(comment)
  return reportingChange([], comment, PRETENDED, async () => outcome(true, comment, PRETENDED))
}

const FIRED = 'Watch statement fired.'

/** As in Salt, it reports a change that was made, in a test run too. */
const fire = async () => outcome(true, FIRED, { watch: true })
const react = () => delegated(fire, fire)

/** In Salt these shape the reaction. */
const reactionArguments = 'result=True changes'

const fixed = (fun: string, result: boolean, changes: boolean) =>
  declareState({
    name: `test.${fun}`,
    help: `${result ? 'Succeed' : 'Fail'}, and report ${changes ? 'a change' : 'no change'}.`,
    params: { name, comment: text().optional() },
    unsupported: reactionArguments,
    plan: ({ comment }) => pretend(result, changes, comment),
    react,
  })

export const nop = fixed('nop', true, false)
export const succeedWithoutChanges = fixed('succeed_without_changes', true, false)
export const succeedWithChanges = fixed('succeed_with_changes', true, true)
export const failWithoutChanges = fixed('fail_without_changes', false, false)
export const failWithChanges = fixed('fail_with_changes', false, true)

export const configurable = declareState({
  name: 'test.configurable_test_state',
  help: 'Give the result, change and comment asked for.',
  params: { name, changes: flag().default(true), result: flag().default(true), comment: text().default('') },
  ignored: 'warnings',
  plan: ({ result, changes, comment }) => pretend(result, changes, comment),
  react: () => unchanged(FIRED),
})

export const showNotification = declareState({
  name: 'test.show_notification',
  help: 'Show a text as the comment.',
  params: { name, text: anything() },
  unsupported: reactionArguments,
  plan: (args) => unchanged(str(args.text)),
  react,
})

const keys = listOf(text()).default([])

const KINDS = {
  present: () => true,
  boolean: (value: Value) => typeof value === 'boolean',
  integer: (value: Value) => typeof value === 'bigint',
  string: (value: Value) => typeof value === 'string',
  listing: Array.isArray,
  dictionary: isDict,
}

export const checkPillar = declareState({
  name: 'test.check_pillar',
  help: 'Fail unless these pillar keys are there, with these types.',
  params: { name, present: keys, boolean: keys, integer: keys, string: keys, listing: keys, dictionary: keys },
  ignored: 'verbose',
  plan({ name: _, ...wanted }, { session }) {
    const tests = new Map<string, (value: Value) => boolean>(Object.entries(KINDS))
    const faults = Object.entries(wanted).flatMap(([kind, paths]) =>
      paths.flatMap((path) => {
        const found = traverse(session.pillar, path, ':')
        if (found === undefined) return `Pillar ${path} is missing`
        return tests.get(kind)?.(found) ? [] : `Pillar ${path} is not of the type ${kind}`
      }),
    )
    return faults.length > 0 ? failed(faults.join('\n')) : unchanged()
  },
})
