// Bounds a listener's connections so that those which ask nothing keep no one out, as they do under `maxConnections`.
import type { Server } from 'node:http'
import type { Socket } from 'node:net'
import { FairPool, sourceOf } from '../base/fair-pool.ts'
import { openFilesMax } from '../os/open-files.ts'

/** Of the open files, so that three such listeners leave links their half. */
const FILES_SHARE = 1 / 8
/** How many of the oldest are searched for one that has sent nothing at all. */
const SILENT_SEARCH_MAX = 32
/** An answer that anyone can get holds no place once it is written, or a stranger could keep one by never reading. */
const PUBLIC_ANSWER_MAX_BYTES = 1024 * 1024

export class Connections {
  readonly #most: number
  /** In the order in which they came, each with whether it waits for an answer now. */
  readonly #all = new Map<Socket, () => boolean>()
  readonly #pool = new FairPool<Socket>()

  constructor(most: number) {
    this.#most = Math.min(most, Math.floor(openFilesMax() * FILES_SHARE))
  }

  /** False if it was closed, since every other connection waits for an answer. */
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

  /** It is not closed to make room while `isServed` holds. */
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
  /** Under TLS a request has another socket than the one that was accepted, with the same ends. */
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
