import { STATUS_CODES } from 'node:http'
import { limits } from '../../../base/limits.ts'
import { type Dict, toDict } from '../../../value/value.ts'
import type { WebhookSettings } from '../options.ts'
import { storable, toJson } from '../reduce.ts'
import { type Item, Rejection, type Sink } from '../sink.ts'
import { HttpPeer } from './http-peer.ts'

const TOO_LARGE = 413

/** Posts each batch as a JSON list. The receiver drops repeats by their `id`. */
export class Webhook implements Sink {
  readonly address: string
  readonly itemMaxBytes = limits.webhookItemMaxBytes
  readonly #settings: WebhookSettings
  readonly #peer: HttpPeer

  constructor(settings: WebhookSettings) {
    this.#settings = settings
    this.#peer = new HttpPeer(settings.tls)
    this.address = new URL(settings.url).origin
  }

  async write(items: Item[], timeoutMs: number): Promise<void> {
    const { url, headers } = this.#settings
    // The answer's text is never shown, since it may repeat a secret of the request.
    const { status } = await this.#peer.post(url, headers, toJson(items.map(entryOf)), timeoutMs)
    if (status === TOO_LARGE) throw new Rejection('it is too large for the receiver')
    if (status < 200 || status > 299) throw new Error(`the receiver answered ${status} ${STATUS_CODES[status] ?? ''}`)
  }

  close(): void {
    this.#peer.close()
  }
}

function entryOf(item: Item): Dict {
  const { id, kind, atMs, data } = item
  const event = item.kind === 'event' && { tag: item.tag, master: item.master }
  return toDict({ id, type: kind, time: new Date(atMs).toISOString(), ...event }).set('data', storable(data, 'kept'))
}
