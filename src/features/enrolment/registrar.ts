import { MusterError, messageOf } from '../../base/errors.ts'
import { FairPool, sourceOf } from '../../base/fair-pool.ts'
import { limits } from '../../base/limits.ts'
import { governs, mayEnrol } from '../../fleet/authority.ts'
import { decide, isContested } from '../../fleet/enrolment.ts'
import { fingerprint } from '../../fleet/keys.ts'
import { NO_FLEET, verifyStatement } from '../../fleet/signing.ts'
import { tokenName } from '../../fleet/token.ts'
import type { MasterHooks } from '../../jobs/master/hooks.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Router, Sender } from '../../net/hub/router.ts'
import type { KeyAction } from '../../protocol/control/key-selection.ts'
import type { KeyView } from '../../protocol/control/views.ts'
import type { PendingKey } from '../../protocol/last-seen.ts'
import type { PayloadOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant, Revocation, TokenRecord } from '../../protocol/records.ts'
import type { Claim } from '../../protocol/statements.ts'
import type { Events } from '../events/index.ts'

type Services = Pick<
  AgentContext,
  'clock' | 'journal' | 'keyPolicy' | 'log' | 'membership' | 'random' | 'signatures' | 'tables'
>

/** Grants and revokes keys: for a token, by policy, or at an operator's request. */
export class Registrar {
  readonly #host: Services
  readonly #router: Router
  readonly #hooks: MasterHooks
  readonly #events: Events
  /** The pending keys whose `salt/auth` event has been fired since this master started. */
  readonly #announced = new WeakSet<PendingKey>()
  #pending = new Map<Key, PendingKey>()
  /** Decides which pending key to evict. A live host keeps asking, so its key outlasts stale ones from its address. */
  readonly #shares = new FairPool<Key>()

  constructor(host: Services, router: Router, hooks: MasterHooks, events: Events) {
    this.#host = host
    this.#events = events
    this.#hooks = hooks
    this.#router = router
    router.on('enrol', (payload, sender) => this.#apply(payload, sender))
    host.membership.onChange((added) => {
      for (const { record } of added)
        if (record.type === 'grant' || record.type === 'revocation') this.#forget(record.key)
      if (added.some(({ record }) => record.type === 'revocation' && record.roles.includes('master'))) {
        host.clock.after(0, () => this.#adoptOrphans())
      }
    })
  }

  get pendingCount(): number {
    return this.#pending.size
  }

  async load(): Promise<void> {
    this.#pending = await this.#host.tables.pending.all()
    for (const [key, { address }] of this.#pending) {
      this.#shares.add(key, sourceOf(address))
      if (this.#host.membership.grant(key)) this.#forget(key)
    }
  }

  keys(): KeyView[] {
    const { roster } = this.#host.membership
    const master = this.#host.membership.authority()
    const rejected = roster.revocations().filter((revocation) => revocation.rejected)
    const keys = [...roster.members(), ...rejected].filter(({ site }) => governs(master, site)).map(({ key }) => key)
    return [...new Set([...keys, ...this.#pending.keys()])].flatMap((key) => this.view(key) ?? [])
  }

  view(key: Key): KeyView | undefined {
    const { roster, key: own } = this.#host.membership
    const pending = this.#pending.get(key)
    const grant = roster.grant(key)
    const revocation = roster.revocation(key)
    const host = grant ?? (revocation?.rejected ? revocation : pending && { ...pending.claim, site: pending.site })
    if (!host) return undefined
    const waiting = pending && !pending.autorejected && (isContested(roster, pending.claim) ? 'denied' : 'pending')
    const state = grant ? 'accepted' : (!revocation?.rejected && waiting) || 'rejected'
    return {
      key,
      id: host.id,
      state,
      fingerprint: fingerprint(key),
      roles: host.roles,
      site: host.site,
      local: key === own,
    }
  }

  /** Returns the key as it now is, or a deleted one as it was. `user` is who asks, for the audit trail. */
  change(
    action: KeyAction,
    key: Key,
    replacing: Key[] = [],
    user = 'unknown',
    depth = 0,
    from?: string | null,
  ): KeyView {
    const master = this.#host.membership.authority()
    const view = this.view(key)
    if (!view) throw new MusterError('failed', `no key has the fingerprint ${fingerprint(key)}`)
    if (view.local) throw new MusterError('failed', `${view.id} is this master. Retire it from another master.`)
    if (!mayEnrol(master, view))
      throw new MusterError(
        'failed',
        `${view.id} is not a minion of ${master.site}, so this site master cannot ${action} it`,
      )
    if (action === 'accept' && view.state !== 'accepted') {
      if (view.roles.includes('master'))
        throw new MusterError('failed', `${view.id} was a master, and such a key is never accepted again`)
      const holder = this.#host.membership.roster.holder(view.id)
      if (holder && !replacing.includes(holder.key))
        throw new MusterError('failed', `another key has just been granted the id ${view.id}, so this one is denied`)
      this.#grant(view, view.site, null)
    } else if (action === 'reject' && view.state !== 'rejected') {
      this.#host.membership.issue(this.#revocation(view, true))
    } else if (action === 'delete') {
      // A key that was only ever pending gets no revocation, so that a token can still enrol it.
      if (view.state === 'accepted' || this.#host.membership.roster.revocation(key)?.rejected)
        this.#host.membership.issue(this.#revocation(view, false))
      this.#forget(key)
    }
    this.#host.log.info({ action, id: view.id, fingerprint: view.fingerprint }, 'key changed')
    this.#hooks.audit({
      user,
      action: `key.${action}`,
      target: view.id,
      minions: [view.id],
      from,
      detail: view.fingerprint,
    })
    void this.#events.announce(
      'salt/key',
      { result: true, act: action, id: view.id },
      { minion: view.id, site: view.site, depth },
    )
    return (action !== 'delete' && this.view(key)) || view
  }

  /** Resolves once the grants and revocations issued so far are on the disk. */
  async stored(): Promise<void> {
    await this.#host.membership.stored().catch((error) => {
      throw new MusterError(
        'failed',
        `the change is in force, but this master cannot write it to its disk yet: ${messageOf(error)}`,
      )
    })
  }

  #apply({ claim: signed, proof, address, lead }: PayloadOf<'enrol'>, sender: Sender): void {
    const { membership, signatures, clock, keyPolicy, journal } = this.#host
    const { self, roster } = membership
    const claim = verifyStatement(signatures, NO_FLEET, 'claim', signed)
    const through = roster.grant(sender.node)
    if (!self || !through || claim?.key !== signed.by || journal.failure) return
    const held = roster.grant(claim.key)
    if (held && claim.roles.every((role) => held.roles.includes(role))) return

    const proven =
      proof && Buffer.compare(proof.body, signed.body) === 0 && verifyStatement(signatures, NO_FLEET, 'claim', proof)
    const application = {
      claim,
      token: proven ? proof.by : null,
      through,
      pending: this.#pending.has(claim.key),
      policy: keyPolicy(claim.id),
    }
    const decision = decide(roster, self, application, clock.wall())
    if (decision.type === 'grant') {
      if (!lead && decision.token) return
      this.#grant(claim, decision.site, decision.token)
      const user = decision.token ? `token:${tokenName(decision.token.key)}` : 'autosign'
      const { id, key } = claim
      this.#hooks.audit({
        user,
        action: 'key.accept',
        target: id,
        minions: [id],
        from: address,
        detail: fingerprint(key),
      })
      return
    }
    if (decision.type === 'queue' && governs(self, decision.site)) {
      this.#queue({ claim, site: decision.site, address, autorejected: decision.autorejected })
      if (lead) this.#announce(claim.key)
    }
    if (lead) this.#router.reply(sender, { type: 'verdict', key: claim.key, verdict: decision.verdict })
  }

  /** Grants a key, and revokes any other key that holds its id. */
  #grant({ key, id, roles }: Claim, site: string, token: TokenRecord | null): void {
    const { membership, log } = this.#host
    const { roster } = membership
    const holder = roster.holder(id)
    const replaced = holder && holder.key !== key ? holder : undefined
    if (replaced && (replaced.key === membership.key || !mayEnrol(this.#host.membership.authority(), replaced))) {
      throw new MusterError('failed', `the id ${id} is held by a key that this master cannot replace`)
    }
    const master = roles.includes('master')
      ? (roster.grant(key)?.master ?? { number: this.#freeNumber(), scoped: token?.site != null })
      : null
    const ephemeralMs = token?.ephemeralMs ?? null
    const grant: Grant = {
      type: 'grant',
      key,
      id,
      site,
      roles,
      generation: roster.nextGeneration(key),
      master,
      token: token?.key ?? null,
      ephemeralMs,
    }
    membership.issue(...(replaced ? [this.#revocation(replaced, false)] : []), grant)
    log.info(
      { id, site, roles: roles.join(), token: token && tokenName(token.key), replaced: Boolean(replaced) },
      'key granted',
    )
  }

  #revocation({ key, id, site, roles }: Pick<Grant, 'key' | 'id' | 'site' | 'roles'>, rejected: boolean): Revocation {
    const { roster } = this.#host.membership
    const keeps = roster.everMaster(key)
      ? [...roster.records()].filter(({ signed }) => signed.by === key).map(({ digest }) => digest)
      : []
    return {
      type: 'revocation',
      key,
      id,
      site,
      roles,
      generation: roster.nextGeneration(key),
      token: roster.grant(key)?.token ?? null,
      rejected,
      keeps,
    }
  }

  /** A new master's number is random, so that two masters that cannot reach each other seldom choose the same. */
  #freeNumber(): number {
    const taken = this.#host.membership.roster.masterNumbers()
    const free = Array.from({ length: 1000 }, (_, number) => number).filter((number) => !taken.has(number))
    const number = free[Buffer.from(this.#host.random(2)).readUInt16BE() % free.length]
    if (number === undefined)
      throw new MusterError('failed', 'this fleet has had 1,000 masters, and no number is left for another')
    return number
  }

  /** A revocation must outlast the master that signed it, so another signs it again. */
  #adoptOrphans(): void {
    const { membership } = this.#host
    const { self, roster } = membership
    if (self) membership.issue(...roster.orphanedRevocations().filter((orphan) => mayEnrol(self, orphan)))
  }

  #queue(pending: PendingKey): void {
    const { journal, tables, log } = this.#host
    const { key, id } = pending.claim
    const before = this.#pending.get(key)
    this.#shares.add(key, sourceOf(pending.address))
    if (before?.claim.id === id && before.autorejected === pending.autorejected && before.site === pending.site) return
    const spare = this.#shares.size > limits.pendingKeysMax ? this.#shares.firstToGo() : undefined
    if (spare !== undefined) this.#forget(spare)
    this.#pending.set(key, pending)
    journal.writeBestEffort([tables.pending.put(key, pending)])
    log.info({ id, address: pending.address, fingerprint: fingerprint(key) }, 'a key waits to be accepted')
  }

  #announce(key: Key): void {
    const pending = this.#pending.get(key)
    if (!pending || this.#announced.has(pending)) return
    this.#announced.add(pending)
    const state = this.view(key)?.state
    const act = state === 'pending' ? 'pend' : state === 'denied' ? 'denied' : 'reject'
    const data = { result: act === 'pend', act, id: pending.claim.id, pub: key }
    void this.#events.announce('salt/auth', data, { site: pending.site })
  }

  #forget(key: Key): void {
    this.#shares.delete(key)
    if (this.#pending.delete(key)) this.#host.journal.writeBestEffort([this.#host.tables.pending.delete(key)])
  }
}
