import type { Address } from '../../../src/base/address.ts'
import type { Log } from '../../../src/base/log.ts'
import type { Settings } from '../../../src/config/settings.ts'
import { defaultSettings } from '../../../src/config/settings.ts'
import type { Signer } from '../../../src/fleet/keys.ts'
import type { Cipher } from '../../../src/fleet/sealing.ts'
import type { Network, World } from '../../../src/net/world.ts'
import { loadCapabilities } from '../../../src/node/capabilities.ts'
import type { Node } from '../../../src/node/node.ts'
import { openNode } from '../../../src/node/node.ts'
import type { Key } from '../../../src/protocol/names.ts'
import type { Dict } from '../../../src/value/value.ts'
import { cheapCipher } from './cipher.ts'
import { VirtualDisk } from './disk.ts'
import { createExecutor } from './executor.ts'
import type { VirtualGossip } from './gossip.ts'
import { type HostPlan, isHub } from './layout.ts'
import type { Ledger } from './ledger.ts'
import { Life } from './life.ts'
import type { Port, VirtualNetwork } from './network.ts'
import { cheapSignatures } from './signatures.ts'
import type { Stage } from './stage.ts'
import type { TransferWork } from './transfers.ts'

/** Loaded beforehand, since loading takes real time, which a seed does not replay. */
const CAPABILITIES = await loadCapabilities(['master', 'relay', 'minion'])

export interface Surroundings {
  stage: Stage
  network: VirtualNetwork
  gossip: VirtualGossip
  ledger: Ledger
  transfers: TransferWork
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
  grains: Dict = new Map()
  onGrainsChange: (() => void) | undefined
  /** Whether its disk was replaced by an earlier state. */
  wasRolledBack = false
  /** Whether anything has befallen it after which no master can be sure that it knows all that it did. */
  mayForget = false
  /** A master whose wall clock has stepped may take any minion for one that lost time. */
  hasStepped = false
  /** Of a master: whether it was rolled back or restored. */
  wentBack = false
  /** The masters that were rolled back while this host held the proof. */
  readonly knowsLostPastOf = new Set<Machine>()
  /** Another machine with its key, if there has been one. */
  twin: Machine | undefined
  readonly #address: string
  /** The random bytes that named its present run, and those that are to name the next. */
  #boot: Uint8Array | undefined
  #nextBoot: Uint8Array | undefined
  #retired = false
  readonly #around: Surroundings
  readonly #signer: Signer
  readonly #latencyMaxMs: number

  constructor(plan: HostPlan, around: Surroundings, original?: Machine) {
    const { dice } = around.stage
    this.plan = plan
    this.id = plan.id
    this.#around = around
    this.#address = original ? `${plan.id}-copy` : plan.id
    this.#signer = original ? original.#signer : cheapSignatures.signer(dice.bytes(32))
    this.key = this.#signer.key
    this.disk = new VirtualDisk(around.stage, (writes, issuedMs) => around.ledger.synced(this, writes, issuedMs))
    this.skewMs = dice.between(-5 * HOUR_MS, 5 * HOUR_MS)
    this.#latencyMaxMs = dice.pick([1, 1, 10, 40, 150])
  }

  get life(): Life | undefined {
    const life = this.lives.at(-1)
    return life?.alive ? life : undefined
  }

  get wallMs(): number {
    return EPOCH_MS + this.skewMs + this.#around.stage.nowMs
  }

  /** Whether a twin that starts from its disk would know all that it has in memory. */
  get isAtRest(): boolean {
    const { node, life, disk } = this
    const isSaved = [...disk.current].every(([key, value]) => !/^(inbox|lineage)\//.test(key) || disk.holds(key, value))
    return (
      node !== undefined &&
      life?.isPaused === false &&
      !node.minion?.hasJobs &&
      node.minion?.runs.list().length === 0 &&
      isSaved &&
      !disk.full
    )
  }

  /** With `sameRun`, no master can tell the copy from the agent that runs here now. */
  copy(snapshot: Map<string, Uint8Array>, sameRun: boolean): Machine {
    const twin = new Machine(this.plan, this.#around, this)
    twin.disk.replace(snapshot)
    twin.#nextBoot = sameRun ? this.#boot : undefined
    twin.skewMs = this.skewMs
    this.twin = twin
    this.mayForget = true
    return twin
  }

  /** As a virtual machine that is saved, and resumed after its connections have died. */
  suspend(forMs: number): void {
    this.life?.suspend(forMs)
    for (const wire of this.#around.network.wires().filter(({ port }) => port.id === this.#address)) {
      wire.reset()
      wire.other.reset()
    }
  }

  /** Switches it off for good. */
  retire(): void {
    this.#retired = true
    this.crash(true, Number.POSITIVE_INFINITY)
  }

  /** Does nothing if it runs already. */
  start(): void {
    if (this.life || this.#retired) return
    const { timeline, say } = this.#around.stage
    const life = new Life(timeline)
    life.isAfterReboot = this.disk.provenance !== 'untouched'
    const fail = (error: unknown): void => timeline.fail(error)
    this.lives.push(life)
    say?.(this.#address, 'starts')
    const boot = async (): Promise<void> => {
      const place = { id: this.#address, key: this.key, life, latencyMaxMs: this.#latencyMaxMs }
      const { port, network } = this.#around.network.plug(place)
      const node = await openNode(this.#world(port, network), this.#settings(), CAPABILITIES, fail)
      await this.#around.transfers.attach(node, port)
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
    this.mayForget ||= powerCut
    network.unplug(this.#address, powerCut)
    this.disk.crash(powerCut)
    ledger.died(this)
    stage.say?.(this.#address, 'is down')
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

  #world(port: Port, network: Network): World {
    const { stage, ledger } = this.#around
    const { id, life } = port
    let isNamed = false
    // The first that an agent draws is its boot id.
    const random = (count: number): Uint8Array => {
      if (isNamed) return stage.dice.bytes(count)
      isNamed = true
      this.#boot = this.#nextBoot ?? stage.dice.bytes(count)
      this.#nextBoot = undefined
      return this.#boot
    }
    const originMs = stage.dice.between(0, HOUR_MS) - stage.nowMs
    const write: Log['info'] = (fields, message) => stage.say?.(id, `${message} ${JSON.stringify(fields)}`)
    const seal: Cipher['seal'] = (secret, bytes) => {
      ledger.sealed(this, bytes)
      return cheapCipher.seal(secret, bytes)
    }
    return {
      clock: {
        now: () => originMs + stage.nowMs - life.lostMs,
        wall: () => this.wallMs,
        after: (delayMs, action) => life.after(delayMs, action),
      },
      random,
      signatures: cheapSignatures,
      cipher: { ...cheapCipher, seal },
      identity: this.#signer,
      disk: this.disk.open(life),
      provenance: this.disk.provenance,
      clockOriginMs: -originMs - this.lives.reduce((sum, { lostMs }) => sum + lostMs, 0),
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
