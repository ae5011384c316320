// Moves content through the agents' real transfers and caches, and checks that it arrives whole or not at all.
import { MusterError } from '../../../src/base/errors.ts'
import { Cache } from '../../../src/net/bulk/cache.ts'
import type { CacheFiles } from '../../../src/net/bulk/cache-files.ts'
import { sealChunks } from '../../../src/net/bulk/sealed-chunks.ts'
import { signTicket } from '../../../src/net/bulk/tickets.ts'
import { Transfers } from '../../../src/net/bulk/transfers.ts'
import type { Node } from '../../../src/node/node.ts'
import { type Chunks, contentOf } from '../../../src/os/files/content.ts'
import type { Content } from '../../../src/protocol/names.ts'
import { bulkNetwork } from './bulk-network.ts'
import { governs } from './layout.ts'
import type { Life } from './life.ts'
import type { Machine } from './machine.ts'
import type { Port } from './network.ts'
import type { Stage } from './stage.ts'

interface End {
  node: Node
  life: Life
  transfers: Transfers
  files: CacheFiles
}

async function* chunksOf(bytes: Uint8Array | undefined): Chunks {
  if (!bytes) throw new MusterError('failed', 'it is not here')
  yield bytes
}

async function gather(chunks: Chunks): Promise<Uint8Array> {
  const all: Uint8Array[] = []
  for await (const chunk of chunks) all.push(chunk)
  return Buffer.concat(all)
}

/** They last for one run of an agent. */
function filesInMemory(): CacheFiles {
  const files = new Map<string, Uint8Array>()
  return {
    names: async () => [],
    stat: async () => null,
    stampOf: (path) => (files.has(path) ? path : null),
    read: (path) => chunksOf(files.get(path)),
    write: async (path, chunks) => void files.set(path, await gather(chunks)),
    remove: async (path) => void files.delete(path),
  }
}

export class TransferWork {
  readonly #stage: Stage
  readonly #ends = new WeakMap<Node, End>()
  /** By holder and hash. */
  readonly #held = new Map<string, Uint8Array>()
  readonly #underWay = new Set<{ life: Life; text: string }>()

  constructor(stage: Stage) {
    this.#stage = stage
  }

  /** Before any of the agent's links opens. */
  attach(node: Node, port: Port): Promise<void> {
    const files = filesInMemory()
    const cache = (name: string) => new Cache(name, undefined, Number.POSITIVE_INFINITY, files)
    const caches = { own: cache('own'), sealed: cache('sealed'), unsealed: cache('unsealed') }
    const transfers = new Transfers(node, bulkNetwork(this.#stage, port), caches, ({ content }) =>
      chunksOf(this.#held.get(node.membership.key + content.hash)),
    )
    this.#ends.set(node, { node, life: port.life, transfers, files })
    return transfers.listen()
  }

  unfinished(): string | undefined {
    const transfer = [...this.#underWay].find(({ life }) => life.alive)
    return transfer && `${transfer.text} has not ended`
  }

  /** Some of a master's minions fetch one file from it at once, or it pulls one from a minion. */
  start(master: Machine, machines: Machine[]): Promise<string | undefined> {
    const { dice } = this.#stage
    const minions = machines.filter(({ plan }) => plan.roles.includes('minion') && governs(master.plan, plan.site))
    if (minions.length === 0) return Promise.resolve(undefined)
    if (this.#stage.stormy && dice.chance(0.4)) return this.#pull(master, dice.pick(minions))
    return this.#download(master, dice.some(minions, 3))
  }

  async #download(master: Machine, readers: Machine[]): Promise<string | undefined> {
    const { dice } = this.#stage
    const { node } = master
    if (!node) return `${master.id} is down`
    const bytes = dice.bytes(dice.between(1, 400))
    const key = dice.chance(0.7) ? dice.bytes(32) : undefined
    const content = await contentOf(chunksOf(bytes))
    const sent = await this.#hold(master, key ? await gather(sealChunks(key, chunksOf(bytes), true)) : bytes)
    const terms = {
      holder: master.key,
      content: sent,
      source: { type: 'sent' } as const,
      ...(key && { sealedSource: dice.bytes(8) }),
    }
    const failures = readers.map((reader) =>
      this.#check('file fetched', reader, master, bytes, async ({ transfers, files }, signal) => {
        const ticket = signTicket(node, { ...terms, reader: reader.key })
        return files.read(await transfers.download(content, ticket, key, signal))
      }),
    )
    return (await Promise.all(failures)).find(Boolean)
  }

  async #pull(master: Machine, minion: Machine): Promise<string | undefined> {
    const { dice } = this.#stage
    const bytes = dice.bytes(dice.between(1, 400))
    const content = await this.#hold(minion, bytes)
    return this.#check('file pulled', master, minion, bytes, async ({ node, transfers }, signal) => {
      const relay = node.master?.presenceTracker.presence.links(minion.key).at(-1)?.node ?? master.key
      const way = (!minion.plan.directReturns && node.hub?.router.routes.get(relay)?.path) || [master.key]
      return transfers.pull({ holder: minion.key, content, source: { type: 'push', offer: '' } }, way, signal)
    })
  }

  async #hold(holder: Machine, bytes: Uint8Array): Promise<Content> {
    const content = await contentOf(chunksOf(bytes))
    this.#held.set(holder.key + content.hash, bytes)
    return content
  }

  /** Resolves to why the transfer failed, if it did. It never resolves if the reader dies. */
  async #check(
    kind: 'file fetched' | 'file pulled',
    reader: Machine,
    holder: Machine,
    bytes: Uint8Array,
    read: (end: End, signal: AbortSignal) => Promise<Chunks>,
  ): Promise<string | undefined> {
    const { tally, say, timeline } = this.#stage
    const end = reader.node && this.#ends.get(reader.node)
    if (!end) return `${reader.id} is down`
    const transfer = { life: end.life, text: `a transfer from ${holder.id} to ${reader.id}` }
    this.#underWay.add(transfer)
    try {
      await new Promise<void>((resolve) => end.life.after(0, resolve))
      say?.(reader.id, `$ read ${bytes.length} bytes from ${holder.id}`)
      const arrived = await gather(await read(end, new AbortController().signal))
      if (Buffer.compare(arrived, bytes) !== 0) this.#stage.violate(`${transfer.text} brought other content`)
      say?.(reader.id, `has ${bytes.length} bytes from ${holder.id}`)
      tally.count(kind)
      return undefined
    } catch (error) {
      if (!(error instanceof MusterError)) return void timeline.fail(error)
      say?.(reader.id, `cannot read from ${holder.id}: ${error.message}`)
      tally.count(error.message.includes('its link closed') ? 'transfer cut' : 'transfer failed')
      return `${transfer.text} failed: ${error.message}`
    } finally {
      this.#underWay.delete(transfer)
    }
  }
}
