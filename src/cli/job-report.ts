// Prints each target of a job exactly once, as early as its outcome is certain.

import { inIdOrder } from '../base/order.ts'
import type { JobView, TargetView } from '../protocol/control/views.ts'
import { isFinal } from '../protocol/outcome.ts'
import { hasReturned } from '../protocol/returns.ts'
import type { OptionValues } from './command.ts'
import type { Output } from './output/output.ts'
import { StreamedLines } from './streamed-lines.ts'
import { groupByCause, saltSummary, summarise } from './summary.ts'
import { writeError, writeOut } from './terminal.ts'

const flag = { group: 'Output:', type: 'boolean' } as const

export const reportOptions = {
  static: { ...flag, alias: 's', describe: 'Wait for every result, then print them sorted' },
  summary: { ...flag, describe: "Add Salt's summary block" },
  verbose: { ...flag, alias: 'v', describe: 'Show the job id first, and every name in the summary' },
  'show-jid': { ...flag, describe: 'Show the job id first' },
  'hide-timeout': { ...flag, describe: 'Leave targets with no return to the summary' },
} as const

export type ReportOptions = OptionValues<typeof reportOptions>

/** On a terminal, when more silent targets than this share a cause, only their line in the summary shows them. */
const SILENT_SHOWN = 5

export class JobReport {
  readonly job: JobView
  readonly #options: ReportOptions
  readonly #output: Output
  readonly #streamed: StreamedLines
  readonly #targets = new Map<string, TargetView>()
  readonly #unprinted = new Set<string>()
  readonly #foldsSilence: boolean

  constructor(job: JobView, options: ReportOptions, output: Output) {
    this.job = job
    this.#options = options
    this.#output = output
    this.#streamed = new StreamedLines(output.outputter.strict ? output.errorPaint : output.paint)
    this.#foldsSilence = output.interactive && !output.chosen && !options.verbose
    if (options.verbose) output.writeAside(`Executing job with jid ${job.jid}\n${'-'.repeat(43)}\n\n`)
    else if (options['show-jid']) output.writeAside(`jid: ${job.jid}\n`)
  }

  get targets(): TargetView[] {
    return [...this.#targets.values()]
  }

  get allOk(): boolean {
    return this.#targets.size >= this.job.targetCount && this.targets.every(({ outcome }) => outcome === 'ok')
  }

  stream(id: string, piece: string): void {
    this.#output.writeAside(this.#streamed.add(id, piece))
  }

  update(targets: TargetView[]): void {
    for (const target of targets) {
      if (!this.#targets.has(target.id)) this.#unprinted.add(target.id)
      if (this.#unprinted.has(target.id)) this.#targets.set(target.id, target)
    }
    if (this.#options.static) return
    // A lost target may still return, so it is printed only at the end.
    const isReady = (target: TargetView) => isFinal(target.outcome) && (hasReturned(target) || !this.#foldsSilence)
    const ids = new Set(targets.map(({ id }) => id).filter((id) => this.#unprinted.has(id)))
    this.#print([...ids].flatMap((id) => this.#targets.get(id) ?? []).filter(isReady))
  }

  /** Prints the remaining targets as they stand, ends the document, and prints the summary. */
  close(about: string): void {
    const rest = this.targets.filter(({ id }) => this.#unprinted.has(id)).sort(inIdOrder)
    const silent = this.#foldsSilence ? rest.filter(({ value }) => value === null) : []
    const folded = new Set(groupByCause(silent).flatMap((cause) => (cause.length > SILENT_SHOWN ? cause : [])))
    this.#print(rest.filter((target) => !folded.has(target)))
    this.#output.write(this.#output.outputter.end())

    const verbose = this.#options.verbose === true
    if (this.#options.summary) writeOut(saltSummary(this.targets, verbose))
    if (this.#targets.size > 0) writeError(summarise(this.targets, about, verbose, this.#output.errorPaint))
  }

  #print(targets: TargetView[]): void {
    const hides = this.#options['hide-timeout']
    for (const target of targets) {
      this.#output.writeAside(this.#streamed.finish(target.id))
      this.#unprinted.delete(target.id)
      if (hides && !hasReturned(target)) continue
      const context = { job: this.job, more: !hides && this.#unprinted.size > 0 }
      this.#output.write(this.#output.outputter.target(target, context))
      // Drop a printed return, so that thousands need not be in memory at once.
      this.#targets.set(target.id, { ...target, value: null })
    }
  }
}
