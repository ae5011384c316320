import { randomInt } from 'node:crypto'
import dgram from 'node:dgram'
import net from 'node:net'

const locks = new Map<string, dgram.Socket>()

/**
 * A loopback address that stays free for this process, also while the agent on it starts or restarts: its port is below
 * those that the system hands to outgoing connections, and no other caller gets it, in this process or another.
 */
export async function freeAddress(): Promise<string> {
  for (;;) {
    const port = randomInt(10_000, 32_000)
    if ((await claim(port)) && (await isFree(port))) return `127.0.0.1:${port}`
  }
}

/** For a program that listens on UDP too, and whose own socket then stands for the lock. */
export async function freeUdpAddress(): Promise<string> {
  const address = await freeAddress()
  await new Promise<void>((resolve) => locks.get(address)?.close(resolve))
  return address
}

/** The UDP port of the same number serves as the lock, which the system lets go when this process ends. */
function claim(port: number): Promise<boolean> {
  const lock = dgram.createSocket('udp4').unref()
  return new Promise((resolve) => {
    lock.once('error', () => lock.close(() => resolve(false)))
    lock.bind(port, '127.0.0.1', () => {
      locks.set(`127.0.0.1:${port}`, lock)
      resolve(true)
    })
  })
}

function isFree(port: number): Promise<boolean> {
  const server = net.createServer()
  return new Promise((resolve) =>
    server.once('error', () => resolve(false)).listen(port, '127.0.0.1', () => server.close(() => resolve(true))),
  )
}
