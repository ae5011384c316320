// Sends every request to the agent, and tracks from their results whether the page is still live.
import { useEffect, useState } from 'preact/hooks'

/** A frozen agent keeps its connections open, so only a time-out finds it. */
export const PATIENCE_MS = 10_000

export interface Connection {
  state: 'live' | 'lost' | 'expired'
  /** When the agent last answered, by the browser's clock. */
  heardAtMs: number
}

/** The agent answered with an error. */
export class Refusal extends Error {}

const connection: Connection = { state: 'live', heardAtMs: Date.now() }
const listeners = new Set<(now: Connection) => void>()

function note(state: Connection['state']): void {
  if (connection.state === 'expired') return
  if (state === 'live') connection.heardAtMs = Date.now()
  if (state === connection.state) return
  connection.state = state
  for (const listener of listeners) listener({ ...connection })
}

export function useConnection(): Connection {
  const [now, setNow] = useState({ ...connection })
  useEffect(() => {
    listeners.add(setNow)
    // The state may have changed between rendering and this effect.
    setNow({ ...connection })
    return () => listeners.delete(setNow)
  }, [])
  return now
}

export function hasExpired(): boolean {
  return connection.state === 'expired'
}

/** Resolves once the answer has begun. A body makes it a POST. */
export async function request(path: string, body: unknown, signal?: AbortSignal): Promise<Response> {
  const patience = new AbortController()
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS)
  const response = await fetch(`/ui/api/${path}`, {
    signal: signal ? AbortSignal.any([signal, patience.signal]) : patience.signal,
    ...(body !== undefined && {
      method: 'POST',
      headers: { 'Content-Type': 'application/json' },
      body: JSON.stringify(body),
    }),
  })
    .catch((error) => {
      if (!signal?.aborted) note('lost')
      throw error
    })
    .finally(() => clearTimeout(timer))
  if (response.ok) {
    note('live')
    return response
  }
  const { error: cause, code }: { error?: unknown; code?: unknown } = Object(await response.json().catch(() => null))
  // An error that is not the agent's own JSON comes from a proxy that cannot reach the agent.
  note(code === 'login' ? 'expired' : typeof cause === 'string' ? 'live' : 'lost')
  throw typeof cause === 'string' ? new Refusal(cause) : new Error(`status ${response.status}`)
}

export async function send<T>(path: string, body?: unknown): Promise<T> {
  return (await request(path, body)).json()
}

/** The text of an answer. An answer that breaks off counts as a lost connection. */
export async function read(path: string, body: unknown, signal: AbortSignal): Promise<string> {
  const response = await request(path, body, AbortSignal.any([signal, AbortSignal.timeout(3 * PATIENCE_MS)]))
  return response.text().catch((error) => {
    if (!signal.aborted) note('lost')
    throw error
  })
}

/** Waits for `ms`, and then for as long as the tab is hidden. */
export async function rest(ms: number, signal: AbortSignal): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, ms))
  while (document.hidden && !signal.aborted)
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true, signal }))
}
