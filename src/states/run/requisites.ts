// What the results of a state's requisites mean for it.
import type { Chunk, Requisite } from '../compile/chunk.ts'
import { outcome, type StateResult, unchanged } from '../declare.ts'

export interface Met extends StateResult {
  kind: Requisite
  chunk: Chunk
}

const hasFailed = ({ result }: Met) => result === false
const hasChanged = (met: Met) => met.changes.size > 0 && !hasFailed(met)

/** The state's result if it is not to run; else whether something that it watches has changed. */
export function judge(all: Met[]): StateResult | 'watched' | 'none' {
  const of = (...kinds: Requisite[]) => all.filter(({ kind }) => kinds.includes(kind))
  const unlessOne = (group: Met[], isEnough: (met: Met) => boolean) => (group.some(isEnough) ? [] : group)
  const failures = [
    ...of('require', 'watch', 'prereq', 'prerequired', 'onchanges'),
    ...unlessOne(of('require_any'), (met) => !hasFailed(met)),
    ...unlessOne(of('watch_any'), (met) => !hasFailed(met)),
    ...unlessOne(of('onchanges_any'), hasChanged),
  ].filter(hasFailed)
  if (failures.length > 0) {
    const names = new Set(failures.map(({ chunk }) => `${chunk.sls}.${chunk.id}`))
    return outcome(false, `One or more requisite failed: ${[...names].join(', ')}`)
  }

  const lacks = (group: Met[], test: (met: Met) => boolean) => group.length > 0 && !group.some(test)
  if (lacks(of('prereq'), ({ result }) => result === null)) return unchanged('No changes detected')
  const onchanges = of('onchanges', 'onchanges_any')
  // In a test run, a state that would change might also fail.
  const succeeded = ({ result }: Met) => result === true
  const lacksFailure = lacks(of('onfail', 'onfail_any'), (met) => !succeeded(met)) || of('onfail_all').some(succeeded)
  if (lacksFailure && !onchanges.some(hasChanged)) return unchanged('State was not run because no onfail req failed')
  if (lacks(onchanges, hasChanged)) return unchanged('State was not run because none of the onchanges reqs changed')
  return of('watch', 'watch_any').some(hasChanged) ? 'watched' : 'none'
}
