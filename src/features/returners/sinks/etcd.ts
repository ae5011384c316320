// Salt's keys in etcd, over the v3 API's JSON gateway.
import * as v from 'valibot'
import { batches } from '../../../base/batches.ts'
import { limits } from '../../../base/limits.ts'
import { str } from '../../../value/python-text.ts'
import { toDict } from '../../../value/value.ts'
import type { EtcdSettings } from '../options.ts'
import { storable, toJson } from '../reduce.ts'
import { type Item, Rejection, type Sink } from '../sink.ts'
import { HttpPeer } from './http-peer.ts'

/** By default etcd takes 128 operations along any path through nested transactions, and 1.5 MiB in a request. */
const TXN_MAX_ITEMS = 100
const TXN_MAX_BYTES = 512 * 1024

const Reply = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ token: v.optional(v.string()), ID: v.optional(v.string()), message: v.optional(v.string()) }),
)
type Reply = v.InferOutput<typeof Reply>

const TOO_LARGE = /request is too large|larger than max|too many operations/
/** The gateway's plain-text error for a client certificate with a common name, when authentication is on. */
const COMMON_NAME = /CommonName of client/
const STALE_LOGIN = /invalid auth token|revision (of auth store|in header) is old|user name is empty/

/** Each item is one transaction that writes only if its first key is absent, so none is written twice. */
export class Etcd implements Sink {
  readonly address: string
  readonly itemMaxBytes = limits.etcdItemMaxBytes
  readonly #settings: EtcdSettings
  readonly #peer: HttpPeer
  #token: string | undefined

  constructor(settings: EtcdSettings) {
    this.#settings = settings
    this.#peer = new HttpPeer(settings.tls)
    this.address = settings.origin
  }

  async write(items: Item[], timeoutMs: number): Promise<void> {
    const { ttlSeconds } = this.#settings
    for (const some of batches(items, TXN_MAX_BYTES, ({ bytes }) => Math.max(bytes, TXN_MAX_BYTES / TXN_MAX_ITEMS))) {
      const lease = ttlSeconds > 0 ? (await this.#call('lease/grant', { TTL: ttlSeconds }, timeoutMs)).ID : undefined
      // etcd refuses a request that names a key twice, so only a minion's newest result here moves its pointer.
      const results = some.filter((item) => item.kind === 'result').sort((a, b) => a.jid.localeCompare(b.jid))
      const newest = new Set<Item>(new Map(results.map((result) => [result.minion, result])).values())
      const success = some.map((item) => this.#transaction(item, newest.has(item), lease))
      await this.#call('kv/txn', { success }, timeoutMs)
    }
  }

  close(): void {
    this.#peer.close()
  }

  #transaction(item: Item, movesPointer: boolean, lease: string | undefined): object {
    const { root, encodeKeys, encodeValues } = this.#settings
    const pair = ([path, text]: [string, string]) => ({
      key: base64(`${root}/${path}`, encodeKeys),
      value: base64(text, encodeValues),
    })
    const pairs = pathsOf(item).map(pair)
    const success: object[] = pairs.map((each) => ({ request_put: { ...each, lease } }))
    if (item.kind === 'result' && movesPointer) {
      const pointer = pair([`minions/${item.minion}`, item.jid])
      const isLater = { ...pointer, target: 'VALUE', result: 'GREATER' }
      success.push({ request_txn: { compare: [isLater], failure: [{ request_put: { ...pointer, lease } }] } })
    }
    const isAbsent = { key: pairs[0]?.key, target: 'CREATE', result: 'EQUAL', create_revision: 0 }
    return { request_txn: { compare: [isAbsent], success } }
  }

  /** Posts a request, and logs in again if need be: a token lapses after a few idle minutes, and when etcd restarts. */
  async #call(path: string, body: object, timeoutMs: number): Promise<Reply> {
    const { login } = this.#settings
    if (!login) return this.#post(path, body, timeoutMs)
    try {
      if (this.#token !== undefined) return await this.#post(path, body, timeoutMs)
    } catch (error) {
      if (!STALE_LOGIN.test(String(error))) throw error
    }
    this.#token = undefined
    try {
      this.#token = (await this.#post('auth/authenticate', login, timeoutMs)).token
    } catch (error) {
      if (!String(error).includes('authentication is not enabled')) throw error
      this.#token = ''
    }
    return this.#post(path, body, timeoutMs)
  }

  async #post(path: string, body: object, timeoutMs: number): Promise<Reply> {
    const headers: Record<string, string> = this.#token ? { authorization: this.#token } : {}
    const { status, text } = await this.#peer.post(
      `${this.address}/v3/${path}`,
      headers,
      JSON.stringify(body),
      timeoutMs,
    )
    if (status === 400 && COMMON_NAME.test(text))
      throw new Error(
        'it refuses etcd.client_cert, since its JSON gateway takes no certificate with a common name (CN). Give one without, and log in with etcd.username and etcd.password.',
      )
    const parsed = v.safeParse(Reply, text)
    if (!parsed.success)
      throw new Error(`it answered ${status}, and not as etcd's v3 API does. Check etcd.host and etcd.port.`)
    if (status === 200) return parsed.output
    const { message = `it answered ${status}` } = parsed.output
    if (TOO_LARGE.test(message)) throw new Rejection('it is too large for etcd')
    const advice = /authentication failed|user name is empty/.test(message)
      ? '. Check etcd.username and etcd.password.'
      : ''
    throw new Error(message + advice)
  }
}

/** An item's keys below the root, each with its JSON. The first key is the same for the item's reduced form. */
function pathsOf(item: Item): [string, string][] {
  const data = storable(item.data, 'kept')
  switch (item.kind) {
    case 'job':
      return [[`jobs/${item.jid}/.load.p`, toJson(data)]]
    case 'result':
      return [...data].map(([field, value]) => [`jobs/${item.jid}/${item.minion}/${str(field)}`, toJson(value)])
    case 'event':
      return [[`events/${item.id}`, toJson(toDict({ tag: item.tag, master_id: item.master }).set('data', data))]]
  }
}

function base64(text: string, packed: boolean): string {
  const bytes = Buffer.from(text)
  return (packed ? Buffer.concat([messagePackHead(bytes.length), bytes]) : bytes).toString('base64')
}

/** MessagePack's header for a string of this many bytes. Salt's keys need no more of that format. */
function messagePackHead(length: number): Buffer {
  if (length < 32) return Buffer.of(0xa0 | length)
  const [code, width] = length < 2 ** 8 ? [0xd9, 1] : length < 2 ** 16 ? [0xda, 2] : [0xdb, 4]
  const head = Buffer.alloc(1 + width, code)
  head.writeUIntBE(length, 1, width)
  return head
}
