// The file client of a host in a fleet: it asks a master about a file, and then fetches the content by its hash.

import { sleep } from '../../base/clock.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Cache } from '../../net/bulk/cache.ts'
import type { Transfers } from '../../net/bulk/transfers.ts'
import { chunksOf, contentOf } from '../../os/files/content.ts'
import type { FileQuery } from '../../protocol/control/file-query.ts'
import type { FileReply } from '../../protocol/control/fleet-requests.ts'
import type { FileClient, Listing, ServedFile } from '../../protocol/files.ts'
import type { Content } from '../../protocol/names.ts'
import type { Pin } from '../../protocol/revision.ts'

export interface FleetFilesParts {
  host: Pick<AgentContext, 'clock' | 'nonce'>
  transfers: Transfers
  cache: Cache
  /** The local files that a master may pull during `cp.push`, by offer id. */
  offers: Map<string, string>
  ask(query: FileQuery, signal: AbortSignal, jid: string | null): AsyncIterable<FileReply>
}

/** The delays before each retry. They outlast a redial, and a retry finds a changed file by its new hash. */
const RETRY_DELAYS_MS = [100, 1000, 4000]

export class FleetFiles implements FileClient {
  pin: Pin | undefined
  readonly #parts: FleetFilesParts
  readonly #jid: string | null
  readonly #signal: AbortSignal

  constructor(parts: FleetFilesParts, jid: string | null, signal: AbortSignal, revision?: string) {
    this.pin = revision === undefined ? undefined : { revision, jid }
    this.#parts = parts
    this.#jid = jid
    this.#signal = signal
  }

  async environments(): Promise<string[]> {
    return (await this.#ask({ type: 'environments' })).flatMap((reply) =>
      reply.type === 'environments' ? reply.names : [],
    )
  }

  async list(saltenv: string, folder = ''): Promise<Listing> {
    const pieces = (await this.#ask({ type: 'list', saltenv, folder })).filter((reply) => reply.type === 'listing')
    return {
      files: pieces.flatMap(({ files = [] }) => files),
      dirs: pieces.flatMap(({ dirs = [] }) => dirs),
      links: pieces.flatMap(({ links = [] }) => links),
      outside: pieces.flatMap(({ outside = [] }) => outside),
    }
  }

  async hash(path: string, saltenv: string): Promise<ServedFile | null> {
    const [reply] = await this.#ask({ type: 'find', saltenv, path })
    return reply?.type === 'file' ? reply.file : null
  }

  fetch(path: string, saltenv: string): ReturnType<FileClient['fetch']> {
    return this.#fetch({ type: 'find', saltenv, path }, `salt://${path}`)
  }

  async held(paths: string[], saltenv: string): Promise<Map<string, string | null>> {
    const [reply] = await this.#ask({ type: 'survey', saltenv, paths })
    const contents = reply?.type === 'survey' ? reply.contents : []
    const locals = await Promise.all(contents.map((content) => content && this.#parts.cache.find(content)))
    return new Map(paths.map((path, index) => [path, locals[index] ?? null]))
  }

  async fetchSent(content: Content): Promise<string> {
    const jid = this.#jid
    const file = jid === null ? null : await this.#fetch({ type: 'sent', jid, content }, 'a source')
    if (file) return file.local
    throw new MusterError('usage', 'Only a job of muster cp can receive files.')
  }

  async push(local: string, name: string): Promise<void> {
    const { host, offers } = this.#parts
    const content = await contentOf(chunksOf(local, this.#signal))
    const offer = host.nonce()
    offers.set(offer, local)
    await this.#ask({ type: 'push', name, offer, content }).finally(() => offers.delete(offer))
  }

  async #fetch(query: FileQuery, what: string): ReturnType<FileClient['fetch']> {
    const { host, transfers } = this.#parts
    for (let tries = 0; ; tries++) {
      const [reply] = await this.#ask(query)
      if (reply?.type !== 'file' || !reply.ticket) return null
      try {
        return { ...reply.file, local: await transfers.download(reply.file, reply.ticket, reply.key, this.#signal) }
      } catch (error) {
        this.#signal.throwIfAborted()
        const delayMs = RETRY_DELAYS_MS[tries]
        if (delayMs === undefined) throw new MusterError('failed', `Cannot fetch ${what}: ${messageOf(error)}.`)
        await sleep(host.clock, delayMs)
      }
    }
  }

  async #ask(query: FileQuery): Promise<FileReply[]> {
    const replies: FileReply[] = []
    const pinned = { ...query, ...(this.pin && { pin: this.pin }) }
    for await (const reply of this.#parts.ask(pinned, this.#signal, this.#jid)) {
      if (reply.type === 'revision') this.pin ??= { revision: reply.revision, jid: null }
      else replies.push(reply)
    }
    // An aborted request ends without an error, which must not read as "no such file".
    this.#signal.throwIfAborted()
    return replies
  }
}
