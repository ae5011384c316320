// What a grant allows.
import type { Role } from '../protocol/names.ts'
import type { AnyRecord, Grant } from '../protocol/records.ts'

interface Placed {
  site: string | null
  roles: Role[]
}

/** The one site that a site master is confined to; null for a master of the whole fleet. */
export function scopeOf(grant: Grant): string | null {
  return grant.master?.scoped ? grant.site : null
}

export function isFleetMaster(grant: Grant | undefined): boolean {
  return grant?.master?.scoped === false
}

/** Whether this is a master that may run jobs on the site. */
export function governs(grant: Grant | undefined, site: string | null): boolean {
  return grant?.master != null && (!grant.master.scoped || grant.site === site)
}

/** A hub is a master or relay: a node that carries traffic for others. */
export function isHub({ roles }: Pick<Placed, 'roles'>): boolean {
  return roles.includes('master') || roles.includes('relay')
}

/** Whether this master may enrol or revoke such a host. A site master decides only on the plain minions of its site. */
export function mayEnrol(master: Grant, host: Placed): boolean {
  return isFleetMaster(master) || (governs(master, host.site) && !isHub(host))
}

export function maySign(master: Grant, record: AnyRecord): boolean {
  switch (record.type) {
    case 'grant':
      return mayEnrol(master, record) && record.roles.includes('master') === (record.master !== null)
    case 'revocation':
    case 'token':
      return mayEnrol(master, record)
    case 'token-revocation':
    case 'addresses':
    // Whoever knows its kind judges it by that kind's own rule.
    case 'unknown':
      return master.master !== null
  }
}

/** Whether a minion of the site may link to this node. */
export function serves(node: Grant, site: string): boolean {
  return isFleetMaster(node) || (isHub(node) && node.site === site)
}

export function describeNode(grant: Pick<Grant, 'id' | 'roles'>): string {
  return `${grant.roles.includes('master') ? 'master' : grant.roles.includes('relay') ? 'relay' : 'minion'} ${grant.id}`
}
