// Bounds a listener's connections by closing idle ones. Under `maxConnections`, idle ones would keep others out.
import type { Server } from 'node:http'
import type { Socket } from 'node:net'
import { FairPool, sourceOf } from '../base/fair-pool.ts'
import { openFilesMax } from '../os/open-files.ts'

/** The share of the file descriptors that one listener may use, so that three of them leave links their half. */
const FILES_SHARE = 1 / 8
/** How many of the oldest connections are searched for one that has sent nothing at all. */
const SILENT_SEARCH_MAX = 32
/** A written answer up to this size no longer protects its connection, or a stranger could hold one by not reading. */
const PUBLIC_ANSWER_MAX_BYTES = 1024 * 1024

export class Connections {
  readonly #most: number
  /** The connections, oldest first, each with a test of whether it waits for an answer now. */
  readonly #all = new Map<Socket, () => boolean>()
  readonly #pool = new FairPool<Socket>()

  constructor(most: number) {
    this.#most = Math.min(most, Math.floor(openFilesMax() * FILES_SHARE))
  }

  /** False if the socket was closed instead, since every other connection waits for an answer. */
  add(socket: Socket): boolean {
    const spare = this.#all.size < this.#most ? null : (this.#spare() ?? socket)
    if (spare) this.#forget(spare)
    spare?.destroy()
    if (spare === socket) return false
    this.#all.set(socket, () => false)
    this.#pool.add(socket, sourceOf(socket.remoteAddress ?? ''))
    socket.once('close', () => this.#forget(socket))
    return true
  }

  /** Protects a socket from being closed to make room, while `isServed` holds. */
  keep(socket: Socket, isServed: () => boolean): void {
    if (!this.#all.delete(socket)) return
    this.#all.set(socket, isServed)
    this.#pool.add(socket, sourceOf(socket.remoteAddress ?? ''))
  }

  #spare(): Socket | undefined {
    let left = Math.min(SILENT_SEARCH_MAX, this.#most / 2)
    for (const socket of this.#all.keys()) {
      if (left-- <= 0) break
      if (socket.bytesRead === 0) return socket
    }
    const crowding = this.#pool.firstToGo()
    if (crowding && !this.#all.get(crowding)?.()) return crowding
    for (const [socket, isServed] of this.#all) if (!isServed()) return socket
    return undefined
  }

  #forget(socket: Socket): void {
    this.#all.delete(socket)
    this.#pool.delete(socket)
  }
}

export function boundHttpConnections(server: Server, most: number): void {
  const connections = new Connections(most)
  /** Under TLS a request's socket is not the accepted one, so the two are matched by their addresses. */
  const byEnds = new Map<string, Socket>()
  const endsOf = (socket: Socket): string => `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`
  server.on('connection', (socket: Socket) => {
    const ends = endsOf(socket)
    if (!connections.add(socket)) return
    byEnds.set(ends, socket)
    socket.once('close', () => byEnds.get(ends) === socket && byEnds.delete(ends))
  })
  server.on('request', (request, response) => {
    const socket = byEnds.get(endsOf(request.socket))
    const isAnswering = (): boolean => !response.writableEnded || response.writableLength > PUBLIC_ANSWER_MAX_BYTES
    if (socket) connections.keep(socket, () => request.complete && isAnswering())
  })
}
