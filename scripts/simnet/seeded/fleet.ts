import { Clients } from './clients.ts'
import { VirtualGossip } from './gossip.ts'
import { drawLayout, isFleetMaster, isHub } from './layout.ts'
import { Ledger } from './ledger.ts'
import { Machine } from './machine.ts'
import { VirtualNetwork } from './network.ts'
import { type Stage, Violation } from './stage.ts'
import { TransferWork } from './transfers.ts'

const ENROL_MAX_MS = 60_000
const TOKEN_TTL_MS = 30 * 86_400_000

/** The hosts of one history, and what joins them. */
export class Fleet {
  readonly stage: Stage
  readonly network: VirtualNetwork
  readonly ledger: Ledger
  readonly clients: Clients
  readonly transfers: TransferWork
  readonly machines: Machine[]
  readonly masters: Machine[]

  constructor(stage: Stage) {
    const network = new VirtualNetwork(stage)
    const transfers = new TransferWork(stage)
    const around = { transfers, stage, network, gossip: new VirtualGossip(network), ledger: new Ledger(stage) }
    this.stage = stage
    this.network = network
    this.transfers = transfers
    this.ledger = around.ledger
    this.machines = drawLayout(stage.dice).map((plan) => new Machine(plan, around))
    this.masters = this.machines.filter(({ plan }) => plan.roles.includes('master'))
    this.clients = new Clients(stage, this.ledger, this.machines)
    for (const { id, plan } of this.machines) stage.say?.(id, JSON.stringify(plan))
  }

  /** Whether a master of the fleet that stays has revoked it. */
  isRevoked({ key }: Machine): boolean {
    const judges = this.masters.filter(({ plan }) => isFleetMaster(plan) && !plan.doomed)
    return judges.some(({ node }) => node && !node.membership.grant(key))
  }

  /** Founds the fleet and enrols every host with a token, as an operator would. Nothing fails meanwhile. */
  async enrol(): Promise<void> {
    const [founder, ...others] = this.machines
    if (!founder) return
    founder.start()
    await this.#until(() => founder.node !== undefined)
    const tokens = new Map<string, Promise<string | null>>()
    for (const machine of others) {
      const kind = isHub(machine.plan) ? machine.id : machine.plan.site
      const token = tokens.get(kind) ?? this.#token(founder, machine)
      tokens.set(kind, token)
      void token.then((text) => {
        machine.token = text
        machine.start()
      })
    }
    const hubs = this.machines.filter(({ plan }) => isHub(plan))
    await this.#until(
      () =>
        this.machines.every(({ node }) => node?.membership.self) &&
        hubs.every(({ node }) => this.machines.every(({ key }) => node?.membership.grant(key))),
    )
    await this.stage.timeline.run(1000)
  }

  async #token(founder: Machine, { plan }: Machine): Promise<string | null> {
    const site = isFleetMaster(plan) ? null : plan.site
    const terms = { roles: plan.roles, site, id: null, ttlMs: TOKEN_TTL_MS, uses: null, ephemeralMs: null }
    const replies = await this.clients.ask(founder, { type: 'token-make', ...terms })
    return replies?.find((reply) => reply.type === 'token')?.token ?? null
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!condition()) {
      if (this.stage.nowMs > ENROL_MAX_MS) throw new Violation('the fleet did not enrol, with nothing in its way')
      await this.stage.timeline.run(250)
    }
  }
}
