// A response that goes on for as long as its source does.
import { stream } from 'hono/streaming'
import type { Exchange } from './context.ts'

/** Proxies end a connection that has been silent for a minute, and only a write finds a client that has vanished. */
const KEEP_ALIVE_MS = 20_000

/** The source must end when `c.var.signal` fires. `filler` is keep-alive text that readers of this type ignore. */
export function streamed(c: Exchange, type: string, filler: string, source: AsyncIterable<string>): Response {
  c.header('Content-Type', type)
  c.header('X-Accel-Buffering', 'no')
  return stream(c, async (body) => {
    const keepAlive = setInterval(() => {
      if (!c.env.outgoing.writableNeedDrain) void body.write(filler)
    }, KEEP_ALIVE_MS)
    try {
      for await (const text of source) await body.write(text)
    } finally {
      clearInterval(keepAlive)
    }
  })
}
