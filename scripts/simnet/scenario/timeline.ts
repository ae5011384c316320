import { groupBy } from '../../../src/base/batches.ts'
import { foldIds } from '../../../src/base/id-ranges.ts'
import { inertLines } from '../../../src/cli/output/inert.ts'
import { formatCounts } from '../../../src/cli/tally.ts'
import type { TargetView } from '../../../src/protocol/control/views.ts'
import { countOutcomes } from '../../../src/protocol/outcome.ts'
import type { TrackedJob } from './tracker.ts'

const QUOTED_LINES_MAX = 12
/** A job with more targets is told by its counts, and only what goes wrong by name. */
const NAMED_TARGETS_MAX = 10
const USUAL = ['queued', 'sent', 'running', 'ok']
const INDENT = ' '.repeat(10)

/** Prints what happens, each line with the seconds since the start. */
export class Timeline {
  readonly #print: (line: string) => void
  readonly #startedMs = performance.now()

  constructor(print: (line: string) => void) {
    this.#print = print
  }

  tell(text: string): void {
    this.#print(`${((performance.now() - this.#startedMs) / 1000).toFixed(1).padStart(7)}s  ${text}`)
  }

  quote(text: string): void {
    const lines = text ? inertLines(text) : []
    if (lines.length > QUOTED_LINES_MAX) this.#print(`${INDENT}  | ...`)
    for (const line of lines.slice(-QUOTED_LINES_MAX)) this.#print(`${INDENT}  | ${line}`)
  }

  news({ name, targets }: TrackedJob, news: TargetView[]): void {
    const many = targets.size > NAMED_TARGETS_MAX
    const named = news.filter(({ outcome }) => !many || !USUAL.includes(outcome))
    for (const [what, alike] of groupBy(named, ({ outcome, reason }) => (reason ? `${outcome}: ${reason}` : outcome))) {
      this.tell(`  ${name}: ${foldIds(alike.map(({ id }) => id)).join(', ')} ${what}`)
    }
    if (many && news.length > 0) this.tell(`  ${name}: ${formatCounts(countOutcomes([...targets.values()]))}`)
  }
}
