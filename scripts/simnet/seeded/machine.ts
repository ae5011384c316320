import type { Log } from '../../../src/core/log.ts'
import type { Key } from '../../../src/core/names.ts'
import type { Address, Settings } from '../../../src/core/settings.ts'
import type { Signer } from '../../../src/fleet/keys.ts'
import type { Cipher } from '../../../src/fleet/sealing.ts'
import { defaultSettings } from '../../../src/node/config/defaults.ts'
import { MasterControl } from '../../../src/node/control/master-control.ts'
import { Hub } from '../../../src/node/hub/hub.ts'
import { Node } from '../../../src/node/node.ts'
import type { World } from '../../../src/node/world.ts'
import { cheapCipher } from './cipher.ts'
import { VirtualDisk } from './disk.ts'
import { createExecutor } from './executor.ts'
import type { VirtualGossip } from './gossip.ts'
import { type HostPlan, isHub } from './layout.ts'
import type { Ledger } from './ledger.ts'
import { Life } from './life.ts'
import type { VirtualNetwork } from './network.ts'
import { cheapSignatures } from './signatures.ts'
import type { Stage } from './stage.ts'

export interface Surroundings {
  stage: Stage
  network: VirtualNetwork
  gossip: VirtualGossip
  ledger: Ledger
}

const EPOCH_MS = Date.UTC(2030, 0, 1)
const HOUR_MS = 3_600_000

/** A simulated host, on which the real agent runs. */
export class Machine {
  readonly plan: HostPlan
  readonly id: string
  readonly key: Key
  readonly disk: VirtualDisk
  /** The last is the present one, unless it has ended. */
  readonly lives: Life[] = []
  /** Set while its agent takes requests. */
  node: Node | undefined
  token: string | null = null
  skewMs: number
  readonly #around: Surroundings
  readonly #signer: Signer
  readonly #latencyMaxMs: number

  constructor(plan: HostPlan, around: Surroundings) {
    const { dice } = around.stage
    this.plan = plan
    this.id = plan.id
    this.#around = around
    this.#signer = cheapSignatures.signer(dice.bytes(32))
    this.key = this.#signer.key
    this.disk = new VirtualDisk(around.stage, (writes, issuedMs) => around.ledger.synced(this, writes, issuedMs))
    this.skewMs = dice.between(-5 * HOUR_MS, 5 * HOUR_MS)
    this.#latencyMaxMs = dice.pick([1, 1, 10, 40, 150])
  }

  get life(): Life | undefined {
    const life = this.lives.at(-1)
    return life?.alive ? life : undefined
  }

  /** Does nothing if it runs already. */
  start(): void {
    if (this.life) return
    const { timeline, say } = this.#around.stage
    const life = new Life(timeline)
    const fail = (error: unknown): void => timeline.fail(error)
    this.lives.push(life)
    say?.(this.id, 'starts')
    const boot = async (): Promise<void> => {
      const node = await Node.open(this.#world(life), this.#settings(), { Hub, MasterControl }, fail)
      await node.start()
      if (life.alive) this.node = node
    }
    boot().catch(fail)
  }

  /** The agent comes back after `downMs`. */
  crash(powerCut: boolean, downMs: number): void {
    const { stage, network, ledger } = this.#around
    const { life } = this
    if (!life) return
    life.alive = false
    this.node = undefined
    network.unplug(this.id, powerCut)
    this.disk.crash(powerCut)
    ledger.died(this)
    stage.say?.(this.id, 'is down')
    if (Number.isFinite(downMs)) stage.timeline.after(downMs, () => this.start())
  }

  /** As on SIGTERM. */
  stop(downMs: number): void {
    const { node, life } = this
    this.node = undefined
    life?.after(0, () => {
      node?.stop().then(
        () => life.after(0, () => this.crash(false, downMs)),
        (error) => this.#around.stage.timeline.fail(error),
      )
    })
  }

  #settings(): Settings {
    const { id, roles, join, advertises, directReturns, concurrentJobs } = this.plan
    const address = (host: string): Address => ({ host, port: 4507 })
    return defaultSettings({
      dataDir: id,
      id,
      roles,
      token: this.token,
      join: join.map(address),
      listen: isHub(this.plan) ? address(id) : null,
      advertise: advertises ? [address(id)] : [],
      directReturns,
      concurrentJobs,
    })
  }

  #world(life: Life): World {
    const { stage, ledger } = this.#around
    const { id, key } = this
    const { port, network } = this.#around.network.plug({ id, key, life, latencyMaxMs: this.#latencyMaxMs })
    const originMs = stage.dice.between(0, HOUR_MS) - stage.nowMs
    const write: Log['info'] = (fields, message) => stage.say?.(id, `${message} ${JSON.stringify(fields)}`)
    const seal: Cipher['seal'] = (secret, bytes) => {
      ledger.sealed(this, bytes)
      return cheapCipher.seal(secret, bytes)
    }
    return {
      clock: {
        now: () => originMs + stage.nowMs,
        wall: () => EPOCH_MS + this.skewMs + stage.nowMs,
        after: (delayMs, action) => life.after(delayMs, action),
      },
      random: (count) => stage.dice.bytes(count),
      signatures: cheapSignatures,
      cipher: { ...cheapCipher, seal },
      identity: this.#signer,
      disk: this.disk.open(life),
      network,
      gossip: this.#around.gossip.join(port, (data) => ledger.published(data)),
      log: { debug() {}, info: write, warn: write, error: write },
      createExecutor: () => createExecutor(stage, ledger, this, life),
      keyPolicy: () => null,
      ownAddress: () => id,
      pid: 1,
    }
  }
}
