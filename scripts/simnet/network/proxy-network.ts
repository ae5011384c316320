import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import type { Address } from '../../../src/base/address.ts'
import { parseAddress } from '../../../src/base/address.ts'
import { freeAddress } from '../ports.ts'
import { FaultProxy } from './fault-proxy.ts'
import { hostName, type Network, type Place, type Route } from './network.ts'

/** No host can have this name. */
const NOWHERE = '0'

interface Listener {
  address: Address
  /** The last byte of the loopback address that its name stands for. */
  number: number
  proxies: { proxy: FaultProxy; port: number }[]
}

/** Loopback, with a fault proxy on each route. Names and full disks are files, which preload.js reads in each agent. */
export class ProxyNetwork implements Network {
  readonly #namesDir: string
  readonly #listeners = new Map<string, Listener>()

  constructor(root: string) {
    this.#namesDir = path.join(root, 'names')
    mkdirSync(this.#namesDir)
  }

  async place(name: string): Promise<Place> {
    const listen = await freeAddress()
    this.#listeners.set(name, { address: parseAddress(listen, 'listen'), number: 1, proxies: [] })
    writeFileSync(path.join(this.#namesDir, hostName(name)), '127.0.0.1')
    return { wrapper: ['env', `SIMNET_NAMES=${this.#namesDir}`], listen }
  }

  async route(from: string, to: string, latencyMs: number): Promise<Route> {
    const listener = this.#listener(to)
    const proxy = new FaultProxy(listener.address, latencyMs)
    const { port } = parseAddress(await freeAddress(), 'proxy')
    listener.proxies.push({ proxy, port })
    await proxy.listen({ host: `127.0.0.${listener.number}`, port })
    return { from, to, address: `${hostName(to)}:${port}`, impair: async (impairment) => proxy.impair(impairment) }
  }

  async deadEnd(): Promise<string> {
    if (!this.#listeners.has(NOWHERE)) await this.place(NOWHERE)
    const route = await this.route(NOWHERE, NOWHERE, 0)
    await route.impair({ type: 'cut' })
    return route.address
  }

  async move(name: string): Promise<void> {
    const listener = this.#listener(name)
    const host = `127.0.0.${++listener.number}`
    for (const { proxy, port } of listener.proxies) await proxy.listen({ host, port })
    writeFileSync(path.join(this.#namesDir, hostName(name)), host)
  }

  async setFull(dataDir: string, full: boolean): Promise<void> {
    const mark = path.join(dataDir, 'simnet-full')
    if (full) writeFileSync(mark, '')
    else rmSync(mark, { force: true })
  }

  async close(): Promise<void> {
    for (const { proxies } of this.#listeners.values()) for (const { proxy } of proxies) proxy.close()
  }

  #listener(name: string): Listener {
    const listener = this.#listeners.get(name)
    if (!listener) throw new Error(`${name} has no place on the network`)
    return listener
  }
}
