// Connections to a listener of the test's own, which get some way and then stall.
import { randomBytes } from 'node:crypto'
import { connect, type Socket } from 'node:net'
import { parseAddress } from '../../src/base/address.ts'

const HEADER = Buffer.from('\x13/multistream/1.0.0\n')
const NOISE = Buffer.from('\x07/noise\n')
const PASS = Buffer.from('\x11/muster/pass/new\n')
const OPENING = Buffer.concat([HEADER, NOISE])
const firstOfNoise = () => Buffer.concat([Buffer.of(0, 32), randomBytes(32)])
const noiseBegun = () => Buffer.concat([OPENING, firstOfNoise()])

function beginNoiseAfter(opening: Buffer, socket: Socket) {
  socket.write(opening)
  socket.once('data', () => socket.write(firstOfNoise()))
}

export type Stall = (socket: Socket) => void

export const STALLS = {
  silent() {},
  header: (socket) => socket.write(HEADER),
  negotiated: (socket) => socket.write(OPENING),
  playedBack: (socket) => socket.write(noiseBegun()),
  halfNoise: (socket) => beginNoiseAfter(OPENING, socket),
  halfNoiseWithPass: (socket) => beginNoiseAfter(Buffer.concat([HEADER, PASS, NOISE]), socket),
  trickle(socket) {
    const bytes = [...noiseBegun()]
    const timer = setInterval(() => socket.write(Uint8Array.from(bytes.splice(0, 1))), 200)
    socket.once('close', () => clearInterval(timer))
  },
} satisfies Record<string, Stall>

const REOPEN_MS = 100
const TOTAL_MAX = 200_000

/** Keeps `count` connections open until `stop`, and opens anew each that is closed. */
export function flood(address: string, count: number, stall: Stall) {
  const sockets = new Set<Socket>()
  const seen = {
    opened: 0,
    closed: 0,
    stop() {
      clearInterval(timer)
      for (const socket of sockets) socket.destroy()
    },
  }
  function fill() {
    while (sockets.size < count && seen.opened < TOTAL_MAX) {
      const socket = connect(parseAddress(address, 'address'), () => stall(socket))
      seen.opened++
      sockets.add(socket)
      socket.resume().on('error', () => {})
      socket.once('close', () => {
        sockets.delete(socket)
        seen.closed++
      })
    }
  }
  const timer = setInterval(fill, REOPEN_MS)
  fill()
  return seen
}
