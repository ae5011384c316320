// Keeps an answer of the agent fresh. It polls, since a browser allows only six open streams for all its tabs.
import { useEffect, useState } from 'preact/hooks'
import { hasExpired, Refusal, read, rest } from './connection.ts'

const EVERY_MS = 2000

export interface Live<T> {
  /** Undefined until the first answer, and after a refusal. */
  data?: T
  refusal?: string
  /** The question has changed, and this is still the answer to the last one. */
  stale?: boolean
}

interface Options {
  body?: unknown
  /** Null stops polling after the first answer. */
  everyMs?: number | null
  /** Waits this long before the first request, so that typing can settle. */
  delayMs?: number
  /** A change of this value triggers a request at once. */
  nudge?: unknown
}

/** A null path asks nothing. */
export function useLive<T>(
  path: string | null,
  { body, everyMs = EVERY_MS, delayMs = 0, nudge }: Options = {},
): Live<T> {
  const question = JSON.stringify([path, body])
  const [answer, setAnswer] = useState<Live<T> & { question?: string }>({})
  useEffect(() => {
    if (path === null) return undefined
    const stop = new AbortController()
    const { signal } = stop
    const follow = async (): Promise<void> => {
      let last: string | null = null
      await rest(delayMs, signal)
      while (!signal.aborted && !hasExpired()) {
        try {
          const text = await read(path, body, signal)
          if (text !== last && !signal.aborted) setAnswer({ question, data: JSON.parse(text) })
          last = text
          if (everyMs === null) return
        } catch (error) {
          if (error instanceof Refusal && !signal.aborted && !hasExpired()) {
            setAnswer({ question, refusal: error.message })
            last = null
            if (everyMs === null) return
          }
        }
        await rest(everyMs ?? EVERY_MS, signal)
      }
    }
    void follow()
    return () => stop.abort()
  }, [question, nudge])
  return path === null ? {} : { ...answer, stale: answer.question !== question }
}
