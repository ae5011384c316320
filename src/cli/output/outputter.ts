import type { TargetView } from '../../protocol/control/views.ts'
import { didNotReturn } from '../../protocol/outcome.ts'
import { hasReturned, type JobLinks, readValue, textOf } from '../../protocol/returns.ts'
import type { Value } from '../../value/value.ts'
import type { Paint } from './colour.ts'
import type { StateStyle } from './highstate-options.ts'

export interface Style {
  paint: Paint
  /** `--out-indent`. Below zero means one line. */
  indent: number | undefined
  states?: StateStyle
}

/** Turns values into inert text. One outputter prints either one document, or one job's targets. */
export interface Outputter {
  /** The output is for programs, so no other text may be mixed into it. */
  strict: boolean
  document(value: Value, failed: boolean): string
  /** Called once for each target. `more` is true only if another call is sure to follow. */
  target(target: TargetView, context: { job: JobLinks; more: boolean }): string
  end(): string
}

/** An outputter that prints each target as the document `{id: return}`. */
export function documentPerTarget(strict: boolean, document: Outputter['document']): Outputter {
  return {
    strict,
    document,
    target: (target) => document(new Map([[target.id, shownValue(target)]]), target.outcome !== 'ok'),
    end: () => '',
  }
}

/** The return, or else Salt's text for a missing one, which scripts look for, followed by any output so far. */
export function shownValue(target: TargetView): Value {
  const value = readValue(target.value)
  if (hasReturned(target)) return value
  const output = value === null ? '' : textOf(value)
  return didNotReturn(target.outcome, target.reason) + (output && `\n${output}`)
}
