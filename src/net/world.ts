// All that a host touches outside itself. The agent provides the real things, and the seeded simulation its own.

import type { Address } from '../base/address.ts'
import type { Clock } from '../base/clock.ts'
import type { Log } from '../base/log.ts'
import type { Settings } from '../config/settings.ts'
import type { Signatures, Signer } from '../fleet/keys.ts'
import type { Cipher } from '../fleet/sealing.ts'
import type { Executor } from '../functions/executor.ts'
import type { AgentProcessTracker } from '../os/processes/process-tracker.ts'
import type { Message } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import type { Quarantine } from '../store/damage.ts'
import type { Disk } from '../store/disk.ts'
import type { Provenance } from '../store/store-stamp.ts'
import type { Bulk } from './bulk/bulk.ts'

export interface WireHandler {
  /** Bytes have come, perhaps only part of a message. */
  heard(): void
  message(message: Message): void
  /** `how` completes "the link ...", as in "was reset". Not called after `close`. */
  closed(how: string): void
}

/** An authenticated, ordered stream of messages to one peer. */
export interface Wire {
  readonly remote: Key
  readonly address: string
  /** Bytes that are queued, and have yet to be written. */
  readonly backlogBytes: number
  listen(handler: WireHandler): void
  send(message: Message): void
  /** Keeps the connection of a key that has no grant, while it waits for one. */
  park(): void
  /** Lets the peer send full frames. */
  trust(): void
  /** Lets the peer onto gossip: to read one site's topic, or with null to carry them all. */
  admit(site: string | null): void
  /** Sends what is queued if it can, and ends. */
  close(): void
}

/** Lets a listener tell members from strangers while they connect. */
export interface Members {
  has(key: Key): boolean
  withPass(pass: string): Key | undefined
  isTokenPass(pass: string): boolean
}

export interface Network {
  /** Resolves the name afresh. Rejects with an error whose message a person can act on. */
  dial(address: Address, pass?: string): Promise<Wire>
  /** Resolves to the address that it listens on. */
  listen(address: Address, accept: (wire: Wire) => void, members?: Members): Promise<Address>
}

/** One transfer, on a stream of its own. One end reads, and the other serves. */
export interface BulkWire {
  /** Fires when the stream has ended. */
  readonly signal: AbortSignal
  /** A `patient` reader waits for content that has yet to reach the other end. */
  read(request: Uint8Array, patient: boolean, signal: AbortSignal): AsyncIterable<Uint8Array>
  serve(contentFor: (request: Uint8Array) => AsyncIterable<Uint8Array>): Promise<void>
}

export interface BulkNetwork {
  /** `admit` returns the handler for a bulk stream on that wire's connection, or nothing to refuse the stream. */
  acceptBulk(admit: (wire: Wire) => ((stream: BulkWire) => void) | undefined): Promise<void>
  openBulk(wire: Wire): Promise<BulkWire>
}

export interface Gossip {
  /** The sites whose topics this node reads, and passes on. */
  follow(sites: string[]): void
  publish(site: string, data: Uint8Array): void
  /** The receiver sees each publication once, and says whether it is genuine and may be passed on. */
  receive(receiver: (site: string, data: Uint8Array) => boolean): void
}

export interface World {
  clock: Clock
  random(bytes: number): Uint8Array
  signatures: Signatures
  cipher: Cipher
  identity: Signer
  disk: Disk
  provenance: Provenance
  /** What the system's monotonic clock, which outlasts an agent, read when `clock.now()` was 0. */
  clockOriginMs: number
  network: Network
  gossip: Gossip
  log: Log
  /** Absent in a world that has no real files. */
  bulk?: Bulk
  quarantine?: Quarantine
  /** Absent in a world that has no real processes. */
  processTracker?: AgentProcessTracker
  createExecutor(settings: Settings): Executor
  /** What `auto_accept`, `autosign_file` and `autoreject_file` make of an id. */
  keyPolicy(id: string): 'accept' | 'reject' | null
  /** Whether a minion's pillar, compiled here, may hold anything. */
  hasPillar?(): boolean
  /** An address of this host that others can likely reach, for a master that listens on all. */
  ownAddress(): string | undefined
  /** The agent's own process. */
  pid: number
}

/** How a wire describes its end, when a frame held no messages that this release can read. */
export const MALFORMED_FRAME = 'a malformed frame'
