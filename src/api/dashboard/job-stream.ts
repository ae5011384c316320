// Streams one job to one page as lines of JSON, until every target is final.

import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { stripVTControlCharacters } from 'node:util'
import { stream } from 'hono/streaming'
import { batches } from '../../base/batches.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { JobView, TargetView } from '../../protocol/control/views.ts'
import { isFinal } from '../../protocol/outcome.ts'
import type { Exchange } from '../context.ts'
import { controlOf } from '../context.ts'
import { ask } from './asking.ts'
import { jobHead } from './job-head.ts'
import { resultDigest, resultOf } from './result.ts'
import type { JobNews, JobTarget, Result } from './wire.ts'

const BEAT_MS = 1000
const OUTPUT_EVERY_MS = 200
/** The stream yields to the master's other work after this many targets. */
const TARGETS_A_TURN = 200
/** A larger result is sent only when the user opens it. */
const SENT_UNASKED_MAX_CHARS = 32 * 1024

/** A job that the user may not see is refused before the stream begins. */
export async function streamJob(c: Exchange, jid: string): Promise<Response> {
  const look = async (): Promise<JobView> => (await ask(c, { type: 'job-show', jid }, 'job')).job
  const first = await look()
  c.header('Content-Type', 'application/x-ndjson')
  // Without this header, nginx buffers the stream.
  c.header('X-Accel-Buffering', 'no')
  return stream(c, async (out) => {
    const send = (news: JobNews): Promise<unknown> => out.writeln(JSON.stringify(news))
    await new JobStream(c, send).run(first, look).catch(async (error) => {
      if (error instanceof MusterError) await send({ type: 'error', text: error.message })
      else if (!c.var.signal.aborted) throw error
    })
  })
}

interface Watch {
  withOutput: boolean
  /** The job's counts when the watch began. */
  counts: string
  stop: AbortController
  ended: boolean
  done: Promise<void>
}

class JobStream {
  readonly #c: Exchange
  readonly #send: (news: JobNews) => Promise<unknown>
  /** By target id: what the page was last told. */
  readonly #told = new Map<string, Pick<TargetView, 'outcome' | 'reason'>>()
  readonly #digests = new Set<string>()
  #resultChars = 0
  #output: [id: string, text: string][] = []
  #outputChars = 0

  constructor(c: Exchange, send: (news: JobNews) => Promise<unknown>) {
    this.#c = c
    this.#send = send
  }

  /**
   * Output is requested only once a target is seen running, so that a short job costs the fleet nothing extra. A watch
   * ends when only `lost` and held targets are left, so it is started again when the counts change.
   */
  async run(first: JobView, look: () => Promise<JobView>): Promise<void> {
    let watch: Watch | undefined
    try {
      for (let job = first; ; job = await look()) {
        await this.#send({ type: 'job', job: jobHead(job, 'full') })
        if (watch?.ended && this.#isSettled(job)) return void (await this.#send({ type: 'end' }))
        const running = (job.counts.running ?? 0) > 0
        if (!watch || (watch.ended ? watch.counts !== JSON.stringify(job.counts) : running && !watch.withOutput)) {
          watch?.stop.abort()
          await watch?.done
          watch = this.#watch(job, running)
        }
        await this.#beat(watch)
      }
    } finally {
      watch?.stop.abort()
    }
  }

  /** Forwards output until the next poll of the job, which comes at once if the watch ends. */
  async #beat(watch: Watch): Promise<void> {
    const hadEnded = watch.ended
    for (let waitedMs = 0; waitedMs < BEAT_MS && watch.ended === hadEnded; waitedMs += OUTPUT_EVERY_MS) {
      await sleep(OUTPUT_EVERY_MS, undefined, { signal: this.#c.var.signal })
      const pieces = this.#output.splice(0)
      this.#outputChars = 0
      if (pieces.length > 0) await this.#send({ type: 'output', pieces })
    }
    if (watch.ended) await watch.done
  }

  #isSettled({ state, targetCount }: JobView): boolean {
    const told = [...this.#told.values()]
    return state === 'done' && told.length >= targetCount && told.every(({ outcome }) => isFinal(outcome))
  }

  #watch({ jid, counts }: JobView, withOutput: boolean): Watch {
    const stop = new AbortController()
    const follow = async (): Promise<void> => {
      for await (const reply of controlOf(this.#c)({ type: 'job-watch', jid, stream: withOutput }, stop.signal)) {
        if (reply.type === 'targets') await this.#tell(reply.targets)
        else if (reply.type === 'output') this.#print(reply.id, reply.text)
        // Notices about the rollout are dropped: the page shows its state, and has buttons in place of their advice.
        else if (reply.type === 'notice' && !reply.text.startsWith('the rollout')) await this.#send(reply)
      }
    }
    const done = follow().finally(() => {
      watch.ended = true
    })
    // A failure is thrown at the next beat, or ignored if the page has gone.
    done.catch(() => {})
    const watch: Watch = { withOutput, counts: JSON.stringify(counts), stop, ended: false, done }
    return watch
  }

  #print(id: string, text: string): void {
    const maxChars = (limits.dashboardOutputMaxChars * OUTPUT_EVERY_MS) / BEAT_MS
    const piece = stripVTControlCharacters(text.slice(-maxChars))
    this.#output.push([id, piece])
    this.#outputChars += piece.length
    while (this.#outputChars > maxChars) this.#outputChars -= this.#output.shift()?.[1].length ?? 0
  }

  async #tell(views: TargetView[]): Promise<void> {
    const news = views.filter(({ id, outcome, reason }) => {
      const told = this.#told.get(id)
      return told?.outcome !== outcome || told.reason !== reason
    })
    for (const some of batches(news, TARGETS_A_TURN)) {
      const results: [string, Result][] = []
      const targets = some.map((view): JobTarget => {
        const { id, site, outcome, reason, retcode, durationMs, via } = view
        this.#told.set(id, { outcome, reason })
        return {
          id,
          site,
          outcome,
          reason,
          retcode,
          durationMs,
          via,
          digest: view.value && this.#digest(view, results),
        }
      })
      await this.#send({ type: 'targets', targets, results })
      await nextTurn()
    }
  }

  /** A result's digest. Adds the result to `results` if the page lacks it and it is small enough to send unasked. */
  #digest(view: TargetView, results: [string, Result][]): string {
    const result = resultOf(view, Number.POSITIVE_INFINITY)
    const digest = resultDigest(result, view)
    if (this.#digests.has(digest)) return digest
    this.#digests.add(digest)
    const chars = JSON.stringify(result).length
    if (chars <= SENT_UNASKED_MAX_CHARS && this.#resultChars + chars <= limits.dashboardResultsMaxChars) {
      this.#resultChars += chars
      results.push([digest, result])
    }
    return digest
  }
}
