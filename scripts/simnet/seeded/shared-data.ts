// Writes audit records, events, grains and mine entries, and checks that the masters come to agree on them.
import * as v from 'valibot'
import { MusterError } from '../../../src/base/errors.ts'
import { Events } from '../../../src/features/events/index.ts'
import { EventOutbox } from '../../../src/features/events/outbox.ts'
import { Mine } from '../../../src/features/mine/index.ts'
import { OwnMine } from '../../../src/features/mine/minion.ts'
import { HeldGrains } from '../../../src/features/pillar/held-grains/held-grains.ts'
import type { Node } from '../../../src/node/node.ts'
import { AuditRecord } from '../../../src/protocol/audit.ts'
import { LogEntry, type SharedEvent } from '../../../src/protocol/events.ts'
import type { Target } from '../../../src/protocol/job.ts'
import { Bytes } from '../../../src/protocol/names.ts'
import { STATEMENTS } from '../../../src/protocol/statements.ts'
import { decode, decodeValue, encodeValue } from '../../../src/value/codec.ts'
import { repr } from '../../../src/value/python-text.ts'
import type { Fleet } from './fleet.ts'
import { governs, isFleetMaster } from './layout.ts'
import type { Machine } from './machine.ts'

const BY_MASTERS = ['audit record', 'event of a master'] as const
const BY_MINIONS = ['event of a minion', 'grains changed', 'mine changed'] as const
const KINDS = [...BY_MASTERS, ...BY_MINIONS, ...BY_MINIONS]

const named = (expression: string): Target => ({ type: 'glob', expression, delimiter: ':', site: null })
const shown = (bytes: Uint8Array | undefined): string => (bytes ? repr(decodeValue(bytes)) : 'nothing')
/** Serials fall back on the wall clock when their record is lost, so such a host may give one twice. */
const mayRepeatSerials = ({ mayForget, hasStepped }: Machine): boolean => mayForget && hasStepped

function stored({ disk }: Machine, prefix: string): [string, Uint8Array][] {
  return [...disk.current].filter(([key]) => key.startsWith(prefix))
}

export class SharedData {
  readonly #fleet: Fleet
  /** By tag: the hosts that were told that their event is safe. */
  readonly #senders = new Map<string, Machine>()
  #writes = 0

  constructor(fleet: Fleet) {
    this.#fleet = fleet
  }

  /** One random change, on a random host. */
  write(): void {
    const { stage, masters, machines } = this.#fleet
    const kind = stage.dice.pick(KINDS)
    const minions = machines.filter(({ plan }) => plan.roles.includes('minion'))
    const machine = stage.dice.pick(BY_MASTERS.some((each) => each === kind) ? masters : minions)
    const note = `note/${++this.#writes}`
    machine.life?.after(0, () => {
      if (!machine.node) return
      stage.say?.(machine.id, `$ ${kind}: ${note}`)
      stage.tally.count(kind)
      this.#write(kind, machine, machine.node, note).catch((error) => {
        if (!(error instanceof MusterError) && !machine.node?.journal.failure && !machine.disk.full)
          stage.timeline.fail(error)
      })
    })
  }

  async #write(kind: (typeof KINDS)[number], machine: Machine, { parts, master }: Node, note: string): Promise<void> {
    switch (kind) {
      case 'audit record':
        return master?.hooks.audit({ user: 'operator', action: 'note', detail: note })
      case 'event of a master':
        await parts.get(Events).publish(note, {})
        return void this.#senders.set(note, machine)
      case 'event of a minion':
        await parts.get(EventOutbox).put(note, null, { jid: null, depth: 0 })
        return void this.#senders.set(note, machine)
      case 'grains changed':
        machine.grains = new Map([['note', note]])
        return machine.onGrainsChange?.()
      case 'mine changed': {
        const value = encodeValue(note)
        // With the second entry, another site's master may have only an extract.
        const entries = [
          { name: 'note', allow: null, value },
          { name: 'private', allow: named('nobody'), value },
        ]
        return (await parts.get(OwnMine).publisher()).change(entries.slice(0, this.#fleet.stage.dice.between(1, 2)))
      }
    }
  }

  /** What these hosts, which all run and hold their grants, do not agree on. */
  disagreement(members: Machine[]): string | undefined {
    const masters = members.filter(({ plan }) => plan.roles.includes('master'))
    const minions = members.filter(({ plan }) => plan.roles.includes('minion'))
    const [problem] = [
      ...masters.flatMap((origin) => checkAudit(origin, masters) ?? []),
      ...this.#checkEvents(masters, members),
      ...minions.flatMap((minion) => checkGrains(minion, masters) ?? checkMine(minion, masters) ?? []),
    ]
    return problem
  }

  *#checkEvents(masters: Machine[], members: Machine[]): Iterable<string> {
    const tags = new Set<string>()
    // Events are synced before they are served, so only a rollback loses their serials.
    const mayBeSkipped = masters.some(({ wentBack, hasStepped }) => wentBack && hasStepped)
    for (const master of masters) {
      const events = eventsOf(master)
      if (new Set(events.map(({ id }) => id)).size < events.length) yield `${master.id} has logged an event twice`
      for (const { id, tag, origin, site } of events) {
        tags.add(tag)
        // A site master hands up only its site's own, and no master is sent back what it has lost of its own.
        if (mayBeSkipped || !(isFleetMaster(master.plan) || origin === master.key)) continue
        for (const other of masters)
          if (other.key !== origin && governs(other.plan, site) && !other.disk.current.has(`event-held/${id}`))
            yield `the event ${tag} is on ${master.id}, but not on ${other.id}`
      }
    }
    if (this.#fleet.masters.some((master) => master.wentBack || !masters.includes(master))) return
    for (const [tag, sender] of this.#senders)
      if (!tags.has(tag) && members.includes(sender) && !sender.wasRolledBack)
        yield `the event ${tag} of ${sender.id} is on no master`
  }
}

function eventsOf(master: Machine): SharedEvent[] {
  const items = stored(master, 'event/').map(([, bytes]) => v.parse(LogEntry, decode(bytes)).item)
  return items.filter((item) => item.type === 'event')
}

/** Every master has the origin's records, and no others in its name, unless the origin has lost those. */
function checkAudit(origin: Machine, masters: Machine[]): string | undefined {
  if (mayRepeatSerials(origin) || masters.length === 1) return undefined
  const recordsOn = (master: Machine): string[] =>
    stored(master, `audit/${origin.key}/`).map(([, bytes]) => {
      const { serial, user, action, jid, detail } = v.parse(AuditRecord, decode(bytes))
      return [serial, user, action, jid, detail].join(' ')
    })
  const own = recordsOn(origin)
  for (const other of masters.filter((master) => master !== origin)) {
    const copies = recordsOn(other)
    const lacking = own.find((record) => !copies.includes(record))
    if (lacking) return `${other.id} lacks the audit record '${lacking}' of ${origin.id}`
    if (copies.length > own.length && !origin.mayForget)
      return `${other.id} has audit records that ${origin.id} never made`
  }
  return undefined
}

function checkGrains(minion: Machine, all: Machine[]): string | undefined {
  const masters = all.filter(({ plan }) => governs(plan, minion.plan.site))
  const rankOn = (node: Node): string => `rank ${node.parts.get(HeldGrains).accepted.rankOf(minion.key)}`
  const grainsOn = (node: Node): string => shown(node.master?.grains.bytesOf(minion.key))
  const ranks = differing(`the accepted grains of ${minion.id}`, masters, rankOn)
  // The record of a serial is not synced, so even a kill can lose it.
  if (ranks || minion.hasStepped) return ranks
  return differing(`the grains of ${minion.id}`, masters, grainsOn, minion.twin ? undefined : repr(minion.grains))
}

function checkMine(minion: Machine, masters: Machine[]): string | undefined {
  if (mayRepeatSerials(minion)) return undefined
  const own = minion.disk.current.get('own/mine')
  const latest = shown(own && v.parse(STATEMENTS.mine, decode(v.parse(Bytes, decode(own)))).entries[0]?.value)
  const question = { type: 'mine-get' as const, target: named(minion.id), names: ['note'] }
  const noteOn = (node: Node): string => shown(node.parts.get(Mine).find(question)[0]?.[2])
  if (!minion.twin && !minion.wasRolledBack) return differing(`the mine of ${minion.id}`, masters, noteOn, latest)
  // An extract may outlive every whole copy of what such a minion has lost, and is never handed up.
  const holders = masters.filter(({ plan }) => governs(plan, minion.plan.site))
  return differing(`the mine of ${minion.id}`, holders, noteOn)
}

/** With no `wanted`, the masters need only be alike. */
function differing(what: string, masters: Machine[], read: (node: Node) => string, wanted?: string) {
  const held = masters.map(({ node }) => node && read(node))
  const at = held.findIndex((value) => value !== (wanted ?? held[0]))
  return at < 0 ? undefined : `${masters[at]?.id} has ${held[at]} as ${what}, and not ${wanted ?? held[0]}`
}
