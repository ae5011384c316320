// A master's answers to `muster user`.

import { MusterError } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { byCodeUnit } from '../../../base/order.ts'
import { plural } from '../../../base/plural.ts'
import type { Backend } from '../backend.ts'
import type { Policy } from '../policy.ts'
import type { UserReply, UserRequest, UserView } from '../protocol.ts'
import { type Accounts, hashOf } from './accounts.ts'
import { hashPassword } from './password.ts'

type Of<T extends UserRequest['type']> = Extract<UserRequest, { type: T }>

type Recorder = (action: string, target: string, detail?: string) => void

const LAST_DATE_MS = Date.UTC(9999, 0)

/** A token's public name is the start of its hash, and so reveals nothing of its secret. */
function nameOf(hash: string): string {
  return hash.slice(0, 12)
}

export class UserAdmin {
  readonly #accounts: Accounts
  readonly #policy: Policy
  readonly #backend: Backend

  constructor(accounts: Accounts, policy: Policy, backend: Backend) {
    this.#accounts = accounts
    this.#policy = policy
    this.#backend = backend
  }

  /** `user` is the caller, for the audit trail. */
  async serve(request: UserRequest, user: string): Promise<UserReply> {
    const record: Recorder = (action, target, detail) => this.#backend.audit({ user, action, target, detail })
    switch (request.type) {
      case 'add':
        return { type: 'notice', text: await this.#add(request, record) }
      case 'list':
        return { type: 'users', users: this.#list() }
      case 'delete':
        return { type: 'notice', text: await this.#delete(request, record) }
      case 'token-make':
        return { type: 'token', token: await this.#makeToken(request, record) }
      case 'token-revoke':
        return { type: 'notice', text: await this.#revokeToken(request, record) }
    }
  }

  async #add({ name, password, groups }: Of<'add'>, record: Recorder): Promise<string> {
    if (password === '' || (password?.length ?? 0) > limits.passwordMaxChars)
      throw new MusterError('usage', `a password must have 1 to ${limits.passwordMaxChars} characters.`)
    const old = this.#accounts.users.get(name)
    const addedAtMs = old?.addedAtMs ?? this.#nowMs()
    await this.#accounts.put(name, {
      password: password === null ? null : await hashPassword(password),
      groups,
      addedAtMs,
    })
    record(old ? 'user.change' : 'user.add', name, groups.join())
    const done = old
      ? `user ${name} has a new password and groups, and their sessions are ended.`
      : `user ${name} is added.`
    if (this.#policy.sectionsOf({ user: name, groups }).length > 0) return done
    return `${done} They cannot log in until a rule under external_auth gives them rights.`
  }

  #list(): UserView[] {
    const credentials = this.#accounts.credentials()
    const users = [...this.#accounts.users].sort(([a], [b]) => byCodeUnit(a, b))
    return users.map(([name, { groups, password, addedAtMs }]) => {
      const own = credentials.filter(([, credential]) => credential.user === name)
      const tokens = own
        .filter(([, { kind }]) => kind === 'token')
        .map(([hash, { eauth, madeAtMs, expiresAtMs }]) => ({ name: nameOf(hash), eauth, madeAtMs, expiresAtMs }))
      const eauth = this.#policy.sectionsOf({ user: name, groups })
      return {
        name,
        groups,
        hasPassword: password !== null,
        addedAtMs,
        eauth,
        sessions: own.length - tokens.length,
        tokens,
      }
    })
  }

  /** Also ends the sessions of someone whose password a command checks, and who has no record here. */
  async #delete({ name }: Of<'delete'>, record: Recorder): Promise<string> {
    const known = this.#accounts.users.has(name)
    const ended = await this.#accounts.delete(name)
    if (known || ended > 0) record('user.delete', name)
    if (known) return `user ${name} is deleted, with their sessions and tokens.`
    if (ended > 0) return `ended ${plural(ended, 'session')} of ${name}, who is not one of muster's own users.`
    throw new MusterError('failed', `this master has no user ${name}. See: muster user list`)
  }

  async #makeToken({ name, eauth: asked, ttlMs }: Of<'token-make'>, record: Recorder): Promise<string> {
    const user = this.#accounts.users.get(name)
    if (!user)
      throw new MusterError('failed', `this master has no user ${name}. Add one: muster user add ${name} --no-password`)
    const sections = this.#policy.sectionsOf({ user: name, groups: user.groups })
    const [eauth, other] = sections.filter((section) => asked === null || section === asked)
    if (eauth === undefined)
      throw new MusterError(
        'failed',
        `no rule under external_auth${asked ? `: ${asked}` : ''} gives ${name} any rights.`,
      )
    if (other !== undefined)
      throw new MusterError('usage', `${name} has rights under ${sections.join(' and ')}. Choose one with --eauth.`)
    const madeAtMs = this.#nowMs()
    const expiresAtMs = ttlMs === null ? null : Math.min(madeAtMs + ttlMs, LAST_DATE_MS)
    const secret = await this.#accounts.issue({ kind: 'token', user: name, eauth, groups: null, madeAtMs, expiresAtMs })
    record('user.token.make', nameOf(hashOf(secret)), `for ${name}`)
    return secret
  }

  async #revokeToken({ token }: Of<'token-revoke'>, record: Recorder): Promise<string> {
    const name = token.length > nameOf(token).length ? nameOf(hashOf(token)) : token
    const ended = await this.#accounts.end(({ kind }, hash) => kind === 'token' && nameOf(hash) === name)
    if (ended === 0) throw new MusterError('failed', 'this master has no such token. See: muster user token list')
    record('user.token.revoke', name)
    return `token ${name} is revoked.`
  }

  #nowMs(): number {
    return Math.floor(this.#backend.clock.wall())
  }
}
