import { limits } from '../../base/limits.ts'
import { withoutContent } from './reduce.ts'
import { type Item, Rejection, type Sink } from './sink.ts'

/** A write gets a further second for each MiB. */
const SLOWEST_BYTES_PER_MS = 1024

export interface DeliveryListener {
  reduced(item: Item, why: string): void
  dropped(item: Item, why: string): void
}

/** Writes a batch. If the sink rejects it, bisecting finds the bad items, so that they hold up no others. */
export async function deliver(sink: Sink, items: Item[], listener: DeliveryListener): Promise<void> {
  const why = await rejectionOf(sink, items)
  const [first] = items
  if (why === null || !first) return
  if (items.length > 1) {
    const half = Math.ceil(items.length / 2)
    await deliver(sink, items.slice(0, half), listener)
    return deliver(sink, items.slice(half), listener)
  }
  const whyNotReduced = await rejectionOf(sink, [withoutContent(first, why)])
  if (whyNotReduced === null) listener.reduced(first, why)
  else listener.dropped(first, whyNotReduced)
}

async function rejectionOf(sink: Sink, items: Item[]): Promise<string | null> {
  if (items.some(({ bytes }) => bytes > sink.itemMaxBytes)) return 'it is too large for this returner'
  const bytes = items.reduce((sum, item) => sum + item.bytes, 0)
  try {
    await sink.write(items, limits.returnerTimeoutMs + Math.ceil(bytes / SLOWEST_BYTES_PER_MS))
    return null
  } catch (error) {
    if (error instanceof Rejection) return error.message
    throw error
  }
}
