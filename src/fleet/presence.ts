import { assert } from '../base/assert.ts'
import { limits } from '../base/limits.ts'
import type { Attachment, Departure, PayloadOf } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'

/** How a minion came to be out of reach. */
export interface Absence {
  sinceMs: number
  /** When the minion was last heard: for a silent link, well before `sinceMs`. Null if this master cannot know. */
  heardMs: number | null
  /** Until then the minion is "in doubt": expected back, because the fault was not its own. */
  doubtUntilMs: number
  /** Where it was last linked. Null if it never was. */
  node: Key | null
  /** How the last link ended. Null if it was the node that went out of reach. */
  how: string | null
  address: string | null
  version: string | null
}

export interface Linked extends Attachment {
  node: Key
  sinceMs: number
}

interface Node {
  epoch: string
  census: string
  /** The serial of the next change; 0 until the census has come. */
  next: number
  minions: Set<Key>
}

/** A doubt is extended by no less than this, since each extension goes through every absence. */
const EXTENSION_MIN_MS = 1000

/** Which minions a master can reach, as the nodes that they link to tell it. */
export class Presence {
  readonly #nodes = new Map<Key, Node>()
  /** Newest last. A minion has two for a while after it leaves a link that its relay still believes in. */
  readonly #links = new Map<Key, Linked[]>()
  readonly #absences = new Map<Key, Absence>()
  readonly #nonce: () => string

  constructor(nonce: () => string) {
    this.#nonce = nonce
  }

  links(key: Key): readonly Linked[] {
    return this.#links.get(key) ?? []
  }

  absence(key: Key): Absence | undefined {
    const absence = this.#absences.get(key)
    assert(!absence || !this.#links.has(key), 'a minion is never both linked and absent')
    return absence
  }

  absences(): Iterable<[Key, Absence]> {
    return this.#absences
  }

  /** Records an earlier absence, unless something is known of the minion already. */
  remember(key: Key, absence: Absence): void {
    if (!this.#links.has(key) && !this.#absences.has(key)) this.#absences.set(key, absence)
  }

  forget(key: Key): void {
    for (const { node } of this.links(key)) this.#nodes.get(node)?.minions.delete(key)
    this.#links.delete(key)
    this.#absences.delete(key)
  }

  /** The nodes whose census (their full list of linked minions) is still to come, each with the id to ask under. */
  awaited(): [node: Key, census: string][] {
    return [...this.#nodes].flatMap(([key, { next, census }]) => (next === 0 ? [[key, census]] : []))
  }

  /** Calls for a new census of a node. */
  recount(key: Key): void {
    const node = this.#nodes.get(key)
    if (node) this.#nodes.set(key, { ...node, census: this.#nonce(), next: 0 })
  }

  /** Takes the epoch of the route to each node in reach. Returns the minions that are no longer where they were. */
  routed(epochs: Map<Key, string>, nowMs: number, heardMsOf = (_: Key) => nowMs): Key[] {
    const moved: Key[] = []
    for (const [key, node] of this.#nodes) {
      if (epochs.has(key)) continue
      for (const minion of node.minions) moved.push(this.#detach(key, minion, null, nowMs, heardMsOf(key)))
      this.#nodes.delete(key)
    }
    for (const [key, epoch] of epochs) {
      const node = this.#nodes.get(key)
      if (node?.epoch === epoch) continue
      this.#nodes.set(key, { epoch, census: this.#nonce(), next: 0, minions: node?.minions ?? new Set() })
    }
    return moved
  }

  /** Takes a node's census, or a change to it. Returns the minions that came, went, or may have missed something. */
  heard(key: Key, { census, serial, attached, departed }: PayloadOf<'presence'>, nowMs: number): Key[] {
    const node = this.#nodes.get(key)
    if (!node || (node.census === census ? serial < node.next : node.next === 0)) return []
    // A late copy of an old request makes the node report under that id, and no longer under the present one.
    if (node.census !== census || serial > node.next) {
      this.recount(key)
      return []
    }
    node.next++

    for (const attachment of attached) this.#expectMore(this.#absences.get(attachment.key), nowMs)
    const moved = departed.map((departure) => this.#detach(key, departure.key, departure, nowMs))
    if (serial === 0) {
      const present = new Set(attached.map((attachment) => attachment.key))
      for (const minion of node.minions) if (!present.has(minion)) moved.push(this.#detach(key, minion, null, nowMs))
      // The node may just have restarted, and then its minions are still on their way back.
      for (const absence of this.#absences.values()) {
        if (absence.node === key && absence.how === null) absence.doubtUntilMs = nowMs + limits.doubtMs
      }
    }
    for (const attachment of attached) moved.push(this.#attach(key, node, attachment, nowMs))
    return moved
  }

  /** Thousands take long to come back, so each that does extends the doubt of those that went at the same moment. */
  #expectMore(returned: Absence | undefined, nowMs: number): void {
    if (!returned || !isExpected(returned, nowMs)) return
    const untilMs = Math.min(nowMs + limits.doubtMs, returned.sinceMs + limits.doubtMaxMs)
    if (untilMs - returned.doubtUntilMs < EXTENSION_MIN_MS) return
    for (const absence of this.#absences.values()) {
      if (absence.sinceMs === returned.sinceMs && isExpected(absence, nowMs))
        absence.doubtUntilMs = Math.max(absence.doubtUntilMs, untilMs)
    }
  }

  #attach(key: Key, node: Node, attachment: Attachment, nowMs: number): Key {
    const links = this.links(attachment.key)
    const same = links.find(({ link }) => link === attachment.link)
    const linked = { ...attachment, node: key, sinceMs: same?.sinceMs ?? nowMs }
    const others = links.filter((other) => other.node !== key)
    this.#links.set(
      attachment.key,
      [...others, linked].toSorted((a, b) => a.sinceMs - b.sinceMs),
    )
    this.#absences.delete(attachment.key)
    node.minions.add(attachment.key)
    return attachment.key
  }

  #detach(node: Key, key: Key, departure: Departure | null, nowMs: number, nodeHeardMs = nowMs): Key {
    this.#nodes.get(node)?.minions.delete(key)
    const rest = this.links(key).filter((link) => link.node !== node)
    const last = this.links(key).find((link) => link.node === node) ?? this.#absences.get(key)
    if (rest.length > 0) {
      this.#links.set(key, rest)
      return key
    }
    const sinceMs = nowMs - (departure?.agoMs ?? 0)
    // A census also tells of old departures, which must not hide a later one from another node.
    if (last && last.node !== null && last.node !== node && last.sinceMs > sinceMs) return key
    this.#links.delete(key)
    this.#absences.set(key, {
      sinceMs,
      heardMs: departure ? sinceMs - unheardMsOf(departure) : nodeHeardMs,
      doubtUntilMs: !departure || departure.doubtful ? sinceMs + limits.doubtMs : sinceMs,
      node,
      how: departure?.how ?? null,
      address: last?.address ?? null,
      version: last?.version ?? null,
    })
    return key
  }
}

/** A node of the release before says only that the link went silent, which it gave up after a fixed time. */
function unheardMsOf({ how, unheardMs }: Departure): number {
  return unheardMs ?? (how.startsWith('went silent') ? limits.missedHeartbeats * limits.heartbeatMs : 0)
}

/** Whether the minion went out of reach with its node, and is still in doubt. */
function isExpected(absence: Absence, nowMs: number): boolean {
  return absence.how === null && absence.doubtUntilMs > nowMs
}
