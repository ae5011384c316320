// Sends log lines to Logstash. Nothing here waits, keeps the agent from ending, or holds more than a bounded backlog.
import { createSocket, type Socket as Datagrams } from 'node:dgram'
import { connect, isIPv6, type Socket } from 'node:net'
import type { Address } from '../base/address.ts'
import { formatAddress } from '../base/address.ts'
import { limits } from '../base/limits.ts'
import type { Log } from '../base/log.ts'

const REDIAL_MS = 1000

export class UdpShipper {
  readonly #address: Address
  readonly #warn: Log['warn']
  readonly #socket: Datagrams
  /** A line waits only while the name is being resolved. */
  #waitingBytes = 0
  #failing = false

  constructor(address: Address, warn: Log['warn']) {
    this.#address = address
    this.#warn = warn
    this.#socket = createSocket(isIPv6(address.host) ? 'udp6' : 'udp4').unref()
    this.#socket.on('error', (error) => this.#sent(error))
  }

  write(line: string): void {
    if (this.#waitingBytes > limits.logBacklogMaxBytes) return
    this.#waitingBytes += line.length
    this.#socket.send(line, this.#address.port, this.#address.host, (error) => {
      this.#waitingBytes -= line.length
      this.#sent(error)
    })
  }

  #sent(error: Error | null): void {
    if (error && !this.#failing)
      this.#warn({ address: formatAddress(this.#address), cause: error.message }, 'cannot send the log to Logstash')
    this.#failing = error !== null
  }
}

export class TcpShipper {
  readonly #address: Address
  readonly #warn: Log['warn']
  /** Set while the shipper is connected. */
  #socket: Socket | undefined
  #waiting = ''
  #dropped = 0
  #failing = false

  constructor(address: Address, warn: Log['warn']) {
    this.#address = address
    this.#warn = warn
    this.#dial()
  }

  write(line: string): void {
    if (this.#waiting.length + line.length > limits.logBacklogMaxBytes) this.#dropped++
    else this.#waiting += line
    this.#flush()
  }

  #flush(): void {
    if (!this.#socket?.writable || this.#socket.writableNeedDrain) return
    this.#socket.write(this.#waiting)
    this.#waiting = ''
    if (this.#dropped > 0) this.#warn({ lines: this.#dropped }, 'some of the log was not sent to Logstash')
    this.#dropped = 0
  }

  #dial(): void {
    const { host, port } = this.#address
    const socket = connect({ host, port, keepAlive: true, timeout: limits.dialTimeoutMs }).unref().resume()
    socket.on('connect', () => {
      this.#socket = socket.setTimeout(0)
      this.#failing = false
      this.#flush()
    })
    socket.on('drain', () => this.#flush())
    socket.on('timeout', () => socket.destroy(new Error('it does not answer')))
    socket.on('error', (error) => {
      const fields = { address: formatAddress(this.#address), cause: error.message }
      if (!this.#failing) this.#warn(fields, 'cannot send the log to Logstash')
      this.#failing = true
    })
    socket.on('close', () => {
      this.#socket = undefined
      setTimeout(() => this.#dial(), REDIAL_MS).unref()
    })
  }
}
