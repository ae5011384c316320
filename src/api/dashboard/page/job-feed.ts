// Follows one job's stream, and redraws at a pace that leaves room for the keyboard.
import { useEffect, useState } from 'preact/hooks'
import type { JobHead, JobNews, JobTarget, Result } from '../wire.ts'
import { hasExpired, PATIENCE_MS, Refusal, request, rest } from './connection.ts'

const REDRAW_MS = { least: 150, most: 2000 }
/** After a redraw, the feed waits this many times as long as it took, so that a slow machine stays responsive. */
const REST_FACTOR = 3
const RECONNECT_MS = 2000
const LINES_KEPT = 300
const LINE_MAX_CHARS = 500
const HOST_TAIL_CHARS = 8192
const NOTICES_KEPT = 3

export interface OutputLine {
  serial: number
  id: string
  text: string
}

export class JobFeed {
  job: JobHead | null = null
  refusal: string | null = null
  /** The stream has broken, so what is shown may be behind. */
  broken = false
  notices: string[] = []
  readonly targets = new Map<string, JobTarget>()
  readonly results = new Map<string, Result>()
  /** The last lines from all hosts, and the end of each host's own output. */
  lines: OutputLine[] = []
  readonly tails = new Map<string, string>()
  readonly #unfinished = new Map<string, OutputLine>()
  #serial = 0
  #ended = false
  #reconnected = false

  async follow(jid: string, changed: () => void, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.#ended && !hasExpired()) {
      try {
        for await (const news of stream(`jobs/${encodeURIComponent(jid)}`, signal)) {
          this.#take(news)
          changed()
        }
      } catch (error) {
        if (error instanceof Refusal && !hasExpired()) this.#take({ type: 'error', text: error.message })
      }
      this.broken = !this.#ended
      this.#reconnected = true
      changed()
      await rest(RECONNECT_MS, signal)
    }
  }

  #take(news: JobNews): void {
    this.broken = false
    if (news.type === 'job') this.job = news.job
    else if (news.type === 'notice') this.notices = [...new Set([...this.notices, news.text])].slice(-NOTICES_KEPT)
    else if (news.type === 'output') this.#print(news.pieces)
    else if (news.type === 'targets') {
      for (const target of news.targets) this.targets.set(target.id, target)
      for (const [digest, result] of news.results) this.results.set(digest, result)
    } else {
      this.#ended = true
      this.refusal = news.type === 'error' ? news.text : null
    }
  }

  #print(pieces: [id: string, text: string][]): void {
    // A new stream gives each running host's output again from its start.
    if (this.#reconnected) {
      this.lines = []
      this.tails.clear()
      this.#unfinished.clear()
      this.#reconnected = false
    }
    for (const [id, piece] of pieces) {
      this.tails.set(id, ((this.tails.get(id) ?? '') + piece).slice(-HOST_TAIL_CHARS))
      for (const part of piece.split(/(?<=\n)/).slice(-LINES_KEPT)) this.#append(id, part)
    }
    this.lines = this.lines.slice(-LINES_KEPT)
  }

  #append(id: string, part: string): void {
    const begun = this.#unfinished.get(id)
    const stillShown = begun && begun.serial >= this.#serial - LINES_KEPT
    const line = stillShown ? begun : { serial: this.#serial++, id, text: '' }
    if (!stillShown) this.lines.push(line)
    line.text = (line.text + part.replace(/\r?\n$/, '')).slice(-LINE_MAX_CHARS)
    if (part.endsWith('\n')) this.#unfinished.delete(id)
    else this.#unfinished.set(id, line)
  }
}

/** Ends when the agent falls silent, and when the tab is hidden, since a browser's tabs share few connections. */
async function* stream(path: string, signal: AbortSignal): AsyncIterable<JobNews> {
  const drop = new AbortController()
  const either = AbortSignal.any([signal, drop.signal])
  document.addEventListener('visibilitychange', () => document.hidden && drop.abort(), { signal: either })
  try {
    const reader = (await request(path, undefined, either)).body?.pipeThrough(new TextDecoderStream()).getReader()
    for (let unread = ''; reader; ) {
      const timer = setTimeout(() => drop.abort(), PATIENCE_MS)
      const { value, done } = await reader.read().finally(() => clearTimeout(timer))
      if (done) return
      const lines = (unread + value).split('\n')
      unread = lines.pop() ?? ''
      for (const line of lines) yield JSON.parse(line)
    }
  } finally {
    drop.abort()
  }
}

export function useJobFeed(jid: string): JobFeed {
  const [feed] = useState(() => new JobFeed())
  const [, setDrawn] = useState(0)
  useEffect(() => {
    const stop = new AbortController()
    let due = false
    let drawMs = 0
    const draw = (): void => {
      due = false
      const startMs = performance.now()
      setDrawn((count) => count + 1)
      const painted = (): void => {
        drawMs = performance.now() - startMs
      }
      requestAnimationFrame(() => setTimeout(painted))
    }
    const changed = (): void => {
      if (due) return
      due = true
      setTimeout(draw, Math.min(REDRAW_MS.most, Math.max(REDRAW_MS.least, REST_FACTOR * drawMs)))
    }
    void feed.follow(jid, changed, stop.signal)
    return () => stop.abort()
  }, [feed, jid])
  return feed
}
