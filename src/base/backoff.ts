import { limits } from './limits.ts'

/** How long to wait before trying again: `firstMs`, doubled for each earlier wait, up to `maxMs`. */
export function backoffMs(firstMs: number, earlierWaits: number, maxMs: number = limits.retryMaxMs): number {
  return Math.min(maxMs, firstMs * 2 ** earlierWaits)
}
