// The multistream-select exchange with which a connection begins, spoken on the bare socket. A connection that gets no
// further then costs next to nothing, and a member can name its pass before any key is worked out.
import type { Socket } from 'node:net'
import { getDefaultHighWaterMark } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'

export const NOISE = '/noise'
const HEADER = '/multistream/1.0.0'
/** A pass is offered as a protocol, which every listener declines, so a listener that knows no passes still works. */
const PASS_PREFIX = '/muster/pass/'
const DECLINED = 'na'
const OFFERS_MAX = 4
const UNREAD_MAX_BYTES = 1024
/** A longer line would need a two-byte length prefix. */
const LINE_MAX_BYTES = 127
const FIRST_REST_MS = 100
const REST_MAX_MS = 4000
/** Pushed back onto a socket to fill its buffer, which is the only way to make Node.js stop reading from it. */
const BALLAST = Buffer.alloc(getDefaultHighWaterMark(false))

function lines(...texts: string[]): Buffer {
  return Buffer.concat(texts.map((text) => Buffer.from(`${String.fromCharCode(text.length + 1)}${text}\n`, 'latin1')))
}

const HEADER_LINE = lines(HEADER)

/** Reads the socket until `handOver`, and so also notices when the other end hangs up. */
export class MultistreamSelect {
  readonly #socket: Socket
  #unread: Buffer = Buffer.alloc(0)
  #wake: () => void = () => {}
  #restMs = FIRST_REST_MS
  #isResting = false

  constructor(socket: Socket) {
    this.#socket = socket
    socket.on('readable', this.#read).on('close', this.#read)
  }

  /** The dialler's half. */
  async propose(pass: string | undefined): Promise<void> {
    this.#socket.write(lines(HEADER, ...(pass ? [PASS_PREFIX + pass] : []), NOISE))
    await this.#header()
    if (pass) await this.#line()
    if ((await this.#line()) !== NOISE) throw new Error('UnsupportedProtocol: it does not speak Noise')
  }

  /** The listener's half. Resolves to the dialler's pass, if it named one. */
  async answer(): Promise<string | undefined> {
    await this.#header()
    this.#socket.write(HEADER_LINE)
    let pass: string | undefined
    for (let offers = 0; offers < OFFERS_MAX; offers++) {
      const offer = await this.#line()
      this.#socket.write(lines(offer === NOISE ? NOISE : DECLINED))
      if (offer === NOISE) return pass
      if (offer.startsWith(PASS_PREFIX)) pass = offer.slice(PASS_PREFIX.length)
    }
    throw new Error('it does not speak Noise')
  }

  /** Whether bytes have come that nothing has asked for yet. */
  get hasUnread(): boolean {
    return this.#unread.length > 0
  }

  /** Resolves once the first message of the handshake is here whole. It stays unread. */
  async noiseBegun(): Promise<void> {
    await this.#have(2)
    await this.#have(2 + this.#unread.readUInt16BE())
  }

  handOver(): void {
    this.#socket.off('readable', this.#read).off('close', this.#read)
    if (this.#unread.length > 0) this.#socket.unshift(this.#unread)
  }

  readonly #read = (): void => {
    if (this.#isResting) return
    for (let chunk = this.#socket.read(); chunk !== null; chunk = this.#socket.read()) {
      if (this.#unread.length + chunk.length > UNREAD_MAX_BYTES) this.#socket.destroy()
      else this.#unread = Buffer.concat([this.#unread, chunk])
    }
    this.#wake()
  }

  async #header(): Promise<void> {
    await this.#have(1)
    if (this.#unread[0] !== HEADER_LINE[0] || (await this.#line()) !== HEADER) throw new Error('it is not libp2p')
  }

  async #line(): Promise<string> {
    await this.#have(1)
    const length = this.#unread.readUInt8()
    if (length > LINE_MAX_BYTES) throw new Error('it sent too long a line')
    await this.#have(1 + length)
    const line = this.#unread.toString('latin1', 1, length)
    this.#unread = this.#unread.subarray(1 + length)
    return line
  }

  async #have(bytes: number): Promise<void> {
    while (this.#unread.length < bytes) {
      if (this.#socket.destroyed) throw new Error('the connection ended')
      // A libp2p peer writes each line and message whole, so a partial one means that the peer trickles.
      if (this.#unread.length > 0) await this.#rest()
      if (this.#unread.length >= bytes || this.#socket.destroyed) continue
      await new Promise<void>((resolve) => {
        this.#wake = resolve
      })
    }
  }

  /** Pauses reading. Thousands of trickles would slow each turn of the event loop, and so each accept. */
  async #rest(): Promise<void> {
    const socket = this.#socket
    this.#isResting = true
    socket.unshift(BALLAST)
    await sleep(this.#restMs, null, { ref: false })
    this.#restMs = Math.min(REST_MAX_MS, 4 * this.#restMs)
    socket.read(BALLAST.length)
    this.#isResting = false
    this.#read()
  }
}
