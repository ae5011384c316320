// Wires an agent's file transfers and large results to the real disk and network.

import { setMaxListeners } from 'node:events'
import { join } from 'node:path'
import { every } from '../../base/clock.ts'
import { MusterError } from '../../base/errors.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { type Bulk, filesFor, type ResultStore } from '../../net/bulk/bulk.ts'
import { openCaches } from '../../net/bulk/caches.ts'
import { Transfers } from '../../net/bulk/transfers.ts'
import { readsRoots } from '../../net/rpc/client.ts'
import type { BulkNetwork } from '../../net/world.ts'
import { type Chunks, prefixChunksOf } from '../../os/files/content.ts'
import type { AskingMinion } from '../../protocol/control/caller.ts'
import type { FileQuery, Ticket } from '../../protocol/control/file-query.ts'
import type { FileReply } from '../../protocol/control/fleet-requests.ts'
import type { FileClient } from '../../protocol/files.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import type { NodeContext } from '../context.ts'
import type { FileServer } from './file-server.ts'
import { FleetFiles, type FleetFilesParts } from './fleet-files.ts'
import { DiskSpools } from './spools.ts'

type NodeServices = ConstructorParameters<typeof Transfers>[0] &
  ConstructorParameters<typeof FileServer>[0] &
  Pick<NodeContext, 'master' | 'nonce' | 'rpc'>

const TRIM_EVERY_MS = 600_000

export class AgentBulk implements Bulk {
  readonly spools: DiskSpools
  readonly #offers = new Map<string, string>()
  readonly #stopped = new AbortController()
  #parts: FleetFilesParts | undefined
  #server: FileServer | undefined

  constructor(dataDir: string) {
    this.spools = new DiskSpools(join(dataDir, 'spool'))
    // Every queued pull listens to this signal, so there may be many listeners.
    setMaxListeners(0, this.#stopped.signal)
  }

  get results(): ResultStore | undefined {
    return this.#server?.results
  }

  get revisions(): Bulk['revisions'] {
    return this.#server?.revisions
  }

  /** How much content this agent has sent to others. */
  get sentBytes(): number {
    return this.#parts?.transfers.sentBytes ?? 0
  }

  /** Must finish before any link opens. */
  async start(node: NodeServices, network: BulkNetwork): Promise<void> {
    const { settings, clock, rpc } = node
    const caches = await openCaches(settings.dataDir, node.hub !== undefined)
    const transfers = new Transfers(node, network, caches, (terms) => this.#read(terms, node))
    if (node.master)
      this.#server = new (await import('./file-server.ts')).FileServer(node, transfers, this.#stopped.signal)
    await this.#server?.results.load()
    // A master answers its own queries, except for `muster cp` files and another master's job, whose files lie there.
    const ask: FleetFilesParts['ask'] = (query, signal, jid) => {
      const request = { type: 'files', query } as const
      const isOthers = jid !== null && readsRoots(request) && isOfOtherMaster(node, jid)
      const isHere = node.master && query.type !== 'sent' && !isOthers
      return isHere ? this.serve(query, null, signal) : rpc.ask(request, 0, signal, jid)
    }
    this.#parts = { host: { clock, nonce: node.nonce }, transfers, cache: caches.own, offers: this.#offers, ask }
    every(clock, TRIM_EVERY_MS, () => {
      for (const cache of [...Object.values(caches), this.#server?.sent]) void cache?.trim()
    })
    await transfers.listen()
  }

  stop(): void {
    this.#stopped.abort()
  }

  files(jid: string | null, signal: AbortSignal, revision?: string): FileClient {
    return this.#parts ? new FleetFiles(this.#parts, jid, signal, revision) : filesFor({}, jid, signal)
  }

  serve(query: FileQuery, caller: AskingMinion | null, signal: AbortSignal): AsyncIterable<FileReply> {
    if (!this.#server) throw new MusterError('unavailable', 'that needs a master')
    return this.#server.serve(query, caller, signal)
  }

  async *#read(terms: Ticket, { membership }: NodeServices): Chunks {
    const { source } = terms
    const spooled = source.type === 'result' && source.minion === membership.key ? this.spools.find(source.jid) : null
    const path = spooled ?? (source.type === 'push' ? this.#offers.get(source.offer) : null)
    if (path) yield* prefixChunksOf(path, terms.content.size)
    else if (this.#server) yield* this.#server.read(terms)
    else throw new MusterError('failed', `${membership.idOf(membership.key)} no longer has it`)
  }
}

function isOfOtherMaster({ membership }: Pick<AgentContext, 'membership'>, jid: string): boolean {
  const number = masterNumberOf(jid)
  return number !== membership.self?.master?.number && membership.roster.masterNumbers().has(number)
}
