import { setTimeout as sleep } from 'node:timers/promises'

const PAUSE_MAX_MS = 1000

/** Waits for a condition, and gives what it gave. A check that throws counts as not yet, and is reported if time runs out. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  timeoutMs = 120_000,
): Promise<NonNullable<Exclude<T, false>>> {
  const endMs = performance.now() + timeoutMs
  let cause: unknown
  for (let pauseMs = 20; performance.now() < endMs; pauseMs = Math.min(250, pauseMs * 1.5)) {
    const startMs = performance.now()
    try {
      const value = await check()
      if (holds(value)) return value
    } catch (error) {
      cause = error
    }
    // A check that runs a command must leave the cores to what it waits for.
    await sleep(Math.max(pauseMs, Math.min(PAUSE_MAX_MS, performance.now() - startMs)))
  }
  throw new Error(`timed out waiting for ${what}`, { cause })
}

function holds<T>(value: T): value is NonNullable<Exclude<T, false>> {
  return value !== false && value !== null && value !== undefined
}
