import { randomInt } from 'node:crypto'
import net from 'node:net'

/** A free loopback address. Its port is below those that the system hands to outgoing connections, so it stays free through a restart. */
export async function freeAddress(): Promise<string> {
  for (;;) {
    const port = randomInt(10_000, 32_000)
    const server = net.createServer()
    const free = await new Promise((resolve) =>
      server.once('error', () => resolve(false)).listen(port, '127.0.0.1', () => server.close(() => resolve(true))),
    )
    if (free) return `127.0.0.1:${port}`
  }
}
