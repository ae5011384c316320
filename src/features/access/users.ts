// Puts together a master's users and rights. Loaded by the API, the shared socket or the first `muster user`.

import { sha256 } from '../../fleet/keys.ts'
import { Registry } from '../../functions/registry.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Membership } from '../../net/membership.ts'
import { Catalog } from '../catalog.ts'
import { Events } from '../events/index.ts'
import { DetachedCalls, startCall } from '../runners/index.ts'
import type { Backend } from './backend.ts'
import { Accounts, type Revocations } from './logins/accounts.ts'
import { UserAdmin } from './logins/user-admin.ts'
import { Policy } from './policy.ts'

export interface Users {
  backend: Backend
  policy: Policy
  accounts: Accounts
  admin: UserAdmin
  detached: DetachedCalls
}

export async function openUsers(master: MasterContext): Promise<Users> {
  const { settings, clock, log, membership, tables } = master
  const detached = new DetachedCalls()
  const backend: Backend = {
    settings,
    clock,
    log,
    functions: new Registry(master.parts.get(Catalog).functions),
    serve: master.serve,
    audit: (act) => master.hooks.audit(act),
    begin(asked) {
      const start = (signal: AbortSignal) => startCall(master, { ...asked, signal })
      return asked.signal ? start(asked.signal) : detached.start(start)
    },
    events: (query, signal) => master.parts.get(Events).read(query, signal),
    fire: (tag, data) => master.parts.get(Events).publish(tag, data),
    host(id) {
      const grant = membership.roster.holder(id)
      return (
        grant && {
          id,
          site: grant.site,
          get grains() {
            return master.grains.of(grant)
          },
        }
      )
    },
    job: (jid) => tables.jobs.get(jid),
    async *targets(jid) {
      for await (const rows of master.jobStore.rows(jid)) yield rows.map(({ id }) => id)
    },
  }
  const policy = new Policy(backend)
  const accounts = await Accounts.open({
    tables,
    journal: master.journal,
    clock,
    revocations: revocationsIn(membership),
  })
  master.restoration.onVoid = () => accounts.endAll()
  return { backend, policy, accounts, detached, admin: new UserAdmin(accounts, policy, backend) }
}

function revocationsIn(membership: Membership): Revocations {
  const hash = (name: string): string => sha256('muster account ', name).toString('base64url')
  return {
    has: (name) => membership.fleet !== null && membership.roster.isAccountRevoked(membership.key, hash(name)),
    add(names) {
      if (membership.self)
        membership.issue(
          ...names.map((name) => ({ type: 'token-revocation', key: hash(name), account: true }) as const),
        )
    },
    onAdded(listener) {
      membership.onChange((added) => {
        if (added.some(({ record }) => record.type === 'token-revocation' && record.account)) listener()
      })
    },
  }
}
