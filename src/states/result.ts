// What a state reports, in Salt's form.
import { type Dict, type Plain, toDict } from '../value/value.ts'

export interface StateResult {
  /** Null: it would change something, in a test run. */
  result: boolean | null
  comment: string
  changes: Dict
  warnings?: string[]
  /** The state's watch reaction runs even though it made changes, which for most states replace the reaction. */
  stillReacts?: boolean
  /** The job that a step of an orchestration ran, under Salt's key. */
  __jid__?: string
}

export type Changes = Dict | Record<string, Plain>

export function outcome(result: boolean | null, comment: string, changes: Changes = {}): StateResult {
  return { result, comment, changes: toDict(changes) }
}

/** The worst of the results, with every comment and every change. Any other field is the first one's. */
export function combine(results: StateResult[]): StateResult {
  const has = (value: boolean | null) => results.some(({ result }) => result === value)
  return {
    ...results.at(0),
    result: has(false) ? false : has(null) ? null : true,
    comment: results.flatMap(({ comment }) => comment || []).join('\n'),
    changes: new Map(results.flatMap(({ changes }) => [...changes])),
  }
}
