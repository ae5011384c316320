import { cpSync } from 'node:fs'
import path from 'node:path'
import { askForOne, type ClientOptions } from '../../../src/cli/client.ts'
import { NamespaceNetwork } from '../network/namespace-network.ts'
import type { Network, Route } from '../network/network.ts'
import { ProxyNetwork } from '../network/proxy-network.ts'
import { ProcessFleet } from '../process-fleet.ts'
import { MUSTER_BIN } from '../process-host.ts'
import { until } from '../until.ts'
import { bundleCrowd } from './crowd-bundle.ts'
import { Ledger } from './ledger.ts'
import { Member } from './member.ts'
import type { HostSpec } from './schema.ts'
import { cloneName, minionIds, parentsOf } from './topology.ts'

export type Level = 'processes' | 'namespaces'

const PRELOAD = new URL('preload.js', import.meta.url).href

/** The real hosts of a scenario, the network between them, and the ledger of what they ran. */
export class Stage {
  readonly members = new Map<string, Member>()
  readonly routes: Route[] = []
  readonly ledger: Ledger
  readonly network: Network
  readonly root: string
  readonly #fleet: ProcessFleet
  readonly #hosts: Map<string, HostSpec>
  #crowdBundle = ''

  private constructor(fleet: ProcessFleet, network: Network, hosts: Map<string, HostSpec>) {
    this.#fleet = fleet
    this.#hosts = hosts
    this.network = network
    this.root = fleet.root
    this.ledger = new Ledger(fleet.root)
  }

  static async open(hosts: Map<string, HostSpec>, level: Level): Promise<Stage> {
    const fleet = new ProcessFleet()
    const network = level === 'namespaces' ? await NamespaceNetwork.open(fleet.root) : new ProxyNetwork(fleet.root)
    return new Stage(fleet, network, hosts)
  }

  get founder(): Member {
    return this.member([...this.#hosts.keys()][0] ?? '')
  }

  get ids(): string[] {
    return [...this.#hosts].flatMap(([name, spec]) => minionIds(name, spec))
  }

  /** How long to wait for what is bound to happen, even on a busy machine. */
  get patienceMs(): number {
    return 60_000 + 600 * this.ids.length
  }

  member(name: string): Member {
    const member = this.members.get(name)
    if (!member) throw new Error(`there is no host ${name}`)
    return member
  }

  /** Resolves once every minion is linked. `filled` are the hosts whose disks are going to be. */
  async start(filled: string[] = [], prepare: (member: Member) => void = () => {}): Promise<void> {
    for (const [name, spec] of this.#hosts) await this.#add(name, spec, minionIds(name, spec), filled.includes(name))
    for (const member of this.members.values()) prepare(member)
    const [, ...others] = this.members.values()
    for (const member of others) await this.#join(member, parentsOf(member.name, this.#hosts))
    await this.launch([this.founder])
    for (const { spec, host } of others) host.flags.push('--token', await this.#token(spec))
    await this.launch(others.filter(({ spec }) => spec.role !== 'minion'))
    await this.launch(others)
    await this.linked()
  }

  /** Starts those that are not running. A master or a relay is awaited until it takes commands. */
  async launch(members: Member[]): Promise<void> {
    for (const member of members) member.start()
    for (const member of members.filter(({ spec }) => spec.role !== 'minion')) {
      await until(
        `${member.name} to start`,
        async () => !member.host.running || (await this.#status(member)),
        this.patienceMs,
      )
      if (!member.host.running)
        throw new Error(`${member.name} stopped: ${member.host.log().trim().split('\n').at(-1)}`)
    }
  }

  async linked(): Promise<void> {
    const { length } = this.ids
    const allUp = async (): Promise<boolean> => (await this.#status(this.founder)).minions?.up === length
    await until(`all ${length} minions to be linked`, allUp, this.patienceMs)
  }

  /** Starts a copy of a host, with its key, at another address. */
  async clone({ name, spec, host, dataDir }: Member): Promise<void> {
    const clone = await this.#add(cloneName(name), spec, [], false, host.id)
    cpSync(dataDir, clone.dataDir, { recursive: true, filter: (file) => !file.endsWith('.sock') })
    await this.#join(clone, parentsOf(name, this.#hosts))
    clone.start()
  }

  /** Ends every fault: what is left open after this is left open by muster. */
  async mend(): Promise<void> {
    for (const route of this.routes) await route.impair({ type: 'heal' })
    for (const member of this.members.values()) {
      member.thaw()
      await this.network.setFull(member.dataDir, false)
      if (!this.#hosts.has(member.name)) await member.stop('SIGKILL')
    }
    await this.launch([...this.#hosts.keys()].map((name) => this.member(name)))
    await this.linked()
  }

  /** `keepIn` is a directory for the agents' logs and the ledger. */
  async close(keepIn?: string): Promise<void> {
    await Promise.all([...this.members.values()].map((member) => member.stop('SIGKILL')))
    this.ledger.killRuns(this.ids)
    this.ledger.close()
    await this.network.close()
    if (keepIn) {
      cpSync(path.join(this.root, 'ledger'), path.join(keepIn, 'ledger'))
      for (const { name, host } of this.members.values()) {
        if (host.process) cpSync(path.join(host.dir, 'agent.log'), path.join(keepIn, `${name}.log`))
      }
    }
    await this.#fleet.destroy()
  }

  async #add(name: string, spec: HostSpec, ids: string[], fills: boolean, id = name): Promise<Member> {
    const host = this.#fleet.host(id, [], spec.config)
    const member = new Member(name, spec, host, ids)
    this.members.set(name, member)
    const { wrapper, listen } = await this.network.place(name, member.dataDir, fills)
    host.wrapper = [...wrapper, 'env', 'SHELL=/bin/sh', `SIMNET_ID=${id}`, `SIMNET_CLOCK=${member.clockFile}`]
    if (spec.crowd) this.#crowdBundle ||= await bundleCrowd(this.root)
    host.entry = ['--import', PRELOAD, spec.crowd ? this.#crowdBundle : MUSTER_BIN]
    if (spec.crowd) host.flags.push('--ids', ids.join())
    if (spec.role !== 'minion') host.flags.push(`--${spec.role}`, '--listen', listen)
    // Masters would find each other by the roster, and so get round the faults on their routes.
    const masters = [...this.#hosts.values()].filter(({ role }) => role === 'master')
    if (spec.role === 'master' && masters.length > 1) host.flags.push('--advertise', await this.network.deadEnd())
    return member
  }

  async #join({ name, spec, host }: Member, parents: string[]): Promise<void> {
    const routes: Route[] = []
    for (const parent of parents) routes.push(await this.network.route(name, parent, spec.latency))
    this.routes.push(...routes)
    host.flags.push('--join', routes.map(({ address }) => address).join())
  }

  async #token({ role, site }: HostSpec): Promise<string> {
    const defaults = { id: null, ttlMs: null, uses: null, ephemeralMs: null }
    const request = { type: 'token-make' as const, roles: [role], site: site ?? null, ...defaults }
    return (await askForOne(clientOf(this.founder), request, 'token')).token
  }

  async #status(member: Member) {
    return (await askForOne(clientOf(member), { type: 'status' }, 'status')).status
  }
}

export function clientOf({ host, dataDir }: Member): ClientOptions {
  return { 'config-dir': host.dir, 'data-dir': dataDir, 'log-level': undefined }
}
