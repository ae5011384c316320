// A master's files as relays see them. A file's key follows from its content and the master's secret, so every reader is
// sent the same ciphertext, also after a restart, and a relay can neither read it nor confirm a guess at it.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { deriveKey } from '../../fleet/sealing.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { sealChunks } from '../../net/bulk/sealed-chunks.ts'
import { type Chunks, contentOf, verified } from '../../os/files/content.ts'
import { SealedSource, type Ticket } from '../../protocol/control/file-query.ts'
import { readChecked } from '../../protocol/messages.ts'
import type { Content } from '../../protocol/names.ts'
import { encode } from '../../value/codec.ts'

type Services = Pick<AgentContext, 'cipher' | 'identity' | 'membership' | 'random'>

type Terms = Pick<Ticket, 'content' | 'source' | 'sealedSource'>

export class SealedFiles {
  readonly #host: Services
  readonly #secret: Uint8Array
  readonly #read: (source: SealedSource) => Chunks
  /** The hash and size of each file's ciphertext, by the file's own hash, least recently used first. */
  readonly #sealed = new Map<string, Promise<Content>>()

  constructor(host: Services, read: (source: SealedSource) => Chunks) {
    this.#host = host
    this.#secret = deriveKey(host.identity.exchange(host.membership.key, 'master').down, 'files')
    this.#read = read
  }

  /** Ticket terms that show a relay only the file's size, and the key with which the reader decrypts it. */
  async offer(file: SealedSource): Promise<{ terms: Terms; key: Uint8Array }> {
    const sealedSource = this.#host.cipher.seal(deriveKey(this.#secret, 'tickets'), encode(file))
    const terms: Terms = { content: await this.#contentOf(file), source: { type: 'sent' }, sealedSource }
    return { terms, key: this.#keyOf(file) }
  }

  /** The ciphertext of the file that a ticket's `sealedSource` names. */
  chunks(sealedSource: Uint8Array): Chunks {
    const bytes = this.#host.cipher.open(deriveKey(this.#secret, 'tickets'), sealedSource)
    const file = bytes && readChecked(SealedSource, bytes)
    if (!file) throw new MusterError('failed', 'the ticket names no file')
    return this.#seal(file)
  }

  #seal(file: SealedSource): Chunks {
    return sealChunks(this.#keyOf(file), verified(this.#read(file), file.content), true)
  }

  #keyOf({ content }: SealedSource): Uint8Array {
    return deriveKey(this.#secret, content.hash)
  }

  #contentOf(file: SealedSource): Promise<Content> {
    const { hash } = file.content
    const measure = (): Promise<Content> =>
      // A file that has just changed gets a random hash, so its download fails and its reader asks again. The file's
      // own hash would let a relay confirm a guess at the content.
      contentOf(this.#seal(file)).catch(() => {
        this.#sealed.delete(hash)
        return { ...file.content, hash: Buffer.from(this.#host.random(32)).toString('hex') }
      })
    const sealed = this.#sealed.get(hash) ?? measure()
    this.#sealed.delete(hash)
    this.#sealed.set(hash, sealed)
    const [oldest] = this.#sealed.keys()
    if (oldest && this.#sealed.size > limits.fileHashesMax) this.#sealed.delete(oldest)
    return sealed
  }
}
