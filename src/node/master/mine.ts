import type { Guard } from '../../core/access.ts'
import { batches } from '../../core/batches.ts'
import { bareCall } from '../../core/calls.ts'
import type { Reply, Request } from '../../core/control.ts'
import { limits } from '../../core/limits.ts'
import type { Grant } from '../../core/records.ts'
import type { MineEntry } from '../../core/statements.ts'
import { type Finding, queryMine } from '../../events/mine-query.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { Host } from '../host.ts'
import type { Hub } from '../hub/hub.ts'
import type { Grains } from './grains.ts'
import { rulesFor } from './peer-rules.ts'
import { Candidate } from './selection.ts'
import { Shelf } from './shelf.ts'

type Question = Omit<Extract<Request, { type: 'mine-get' }>, 'type'>

/** The whole fleet's mine, on every master. The grains of a minion with a mine go with it, since targets read them. */
export class Mine {
  readonly #host: Host
  readonly #grains: Grains
  readonly #shelf: Shelf<MineEntry[]>

  constructor(host: Host, hub: Hub, grains: Grains) {
    this.#host = host
    this.#grains = grains
    const shelf = new Shelf(host, hub, {
      purpose: 'mine',
      table: host.tables.mine,
      decode: (signed) => readStatement('mine', signed).entries,
      isFor: () => true,
      held: (serials) => ({ type: 'mine-held', serials }),
      shared: (mines) => ({ type: 'mine-shared', mines }),
      onFirst: (keys) => grains.publish(keys),
    })
    this.#shelf = shelf
    grains.isPublic = (key) => shelf.serialOf(key) > 0
    host.links.on('mine-held', ({ serials }, link) => shelf.catchUp(link, serials))
    host.links.on('mine-shared', ({ mines }, link) => shelf.learn(mines, link))
    hub.router.on('mine', ({ signed }, sender) => {
      if (signed) shelf.learn([signed], null)
      const serial = shelf.serialOf(sender.minion ?? '')
      hub.router.reply(sender, { type: 'mine-serial', master: host.membership.key, serial })
    })
  }

  load(): Promise<void> {
    return this.#shelf.load()
  }

  /** What `allow_tgt` lets the reader see. With none, the reader is this master, as in Salt. */
  find({ target, names }: Question, reader = this.#host.membership.self, guard?: Guard): Finding[] {
    const { membership, settings } = this.#host
    if (!reader) return []
    const holders = this.#shelf.keys().flatMap((key) => {
      const grant = membership.grant(key)
      if (!grant || membership.roster.holder(grant.id)?.key !== key) return []
      if (guard?.within([grant.id]).length === 0) return []
      return [{ minion: new Candidate(grant, this.#grains), entries: this.#shelf.of(key) ?? [] }]
    })
    const { nodegroups } = settings
    return queryMine({ target, names, reader: new Candidate(reader, this.#grains), nodegroups }, holders)
  }

  /** `minion` is the one that asks, and is held to `mine_get`. */
  *serve(question: Question, minion?: Grant): Iterable<Reply> {
    const { id: master, routines } = this.#host.settings
    const rules = routines.mineReaders
    if (minion && rules)
      for (const fun of question.names)
        rulesFor({ section: 'mine_get', rules, caller: minion.id, master, call: bareCall(fun) })
    for (const found of batches(
      this.find(question, minion),
      limits.frameMaxBytes / 16,
      ([, , { length }]) => 500 + length,
    ))
      yield { type: 'mine', found }
  }
}
