// What the results of a state's requisites mean for it.
import type { Chunk, Requisite } from '../compile/chunk.ts'
import { outcome } from '../result.ts'
import type { StepResult } from './step.ts'

export interface Met extends StepResult {
  kind: Requisite
  chunk: Chunk
}

const hasFailed = ({ result }: Met) => result === false
const hasChanged = (met: Met) => met.changes.size > 0 && !hasFailed(met)
const hasRun = (met: Met) => met.__state_ran__ !== false
/** A state that had to run first, by a `prereq`, has failed. This one has no result, and nothing may build on it. */
const isHeldBack = (met: Met) => met.result === null && !hasRun(met)
const notRun = (result: true | null, comment: string): StepResult => ({
  ...outcome(result, comment),
  __state_ran__: false,
})

/** The state's result if it is not to run; else whether something that it watches has changed. */
export function judge(all: Met[]): StepResult | 'watched' | 'none' {
  const of = (...kinds: Requisite[]) => all.filter(({ kind }) => kinds.includes(kind))
  const unlessOne = (group: Met[], isEnough: (met: Met) => boolean) => (group.some(isEnough) ? [] : group)
  const failures = [
    ...of('require', 'watch', 'prereq', 'prerequired', 'onchanges'),
    ...unlessOne(of('require_any'), (met) => !hasFailed(met) && hasRun(met)),
    ...unlessOne(of('watch_any'), (met) => !hasFailed(met) && hasRun(met)),
    ...unlessOne(of('onchanges_any'), hasChanged),
  ].filter((met) => hasFailed(met) || (isHeldBack(met) && !met.kind.startsWith('onchanges')))
  if (failures.length > 0) {
    const own = failures.filter(({ kind }) => kind !== 'prerequired')
    const names = (own.length > 0 ? own : failures).map(({ chunk: { sls, id } }) => (sls ? `${sls}.${id}` : id))
    const comment = `One or more requisite failed: ${[...new Set(names)].join(', ')}`
    return own.length > 0 ? outcome(false, comment) : notRun(null, comment)
  }

  const lacks = (group: Met[], test: (met: Met) => boolean) => group.length > 0 && !group.some(test)
  if (lacks(of('prereq'), ({ result }) => result === null)) return outcome(true, 'No changes detected')
  const onchanges = of('onchanges', 'onchanges_any')
  // In a test run, a state that would change might also fail.
  const succeeded = ({ result }: Met) => result === true
  const lacksFailure = lacks(of('onfail', 'onfail_any'), (met) => !succeeded(met)) || of('onfail_all').some(succeeded)
  const isWatched = of('watch', 'watch_any').some(hasChanged)
  // In Salt only both kinds of change together overrule an onfail.
  if (lacksFailure && !(isWatched && onchanges.some(hasChanged)))
    return notRun(true, 'State was not run because onfail req did not change')
  if (lacks(onchanges, hasChanged)) return notRun(true, 'State was not run because none of the onchanges reqs changed')
  return isWatched ? 'watched' : 'none'
}
