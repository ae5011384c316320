import type { HostSpec } from './schema.ts'

/** The hosts that one dials: a minion its site's relays if there are any, and all others the masters above them. */
export function parentsOf(name: string, hosts: Map<string, HostSpec>): string[] {
  const own = hosts.get(name)
  if (own?.join) return own.join
  const all = [...hosts]
  const relays = all.filter(([, { role, site }]) => role === 'relay' && site === own?.site)
  const masters = all.filter(([, { role, site }]) => role === 'master' && (!site || site === own?.site))
  const names = (own?.role === 'minion' && relays.length > 0 ? relays : masters).map(([other]) => other)
  return own?.role === 'master' ? names.slice(0, names.indexOf(name)) : names
}

/** The ids of the minions that a host runs. A crowd `web` of 120 has web001 to web120. */
export function minionIds(name: string, { role, crowd }: HostSpec): string[] {
  if (crowd === undefined) return role === 'minion' ? [name] : []
  return Array.from({ length: crowd }, (_, at) => name + String(at + 1).padStart(String(crowd).length, '0'))
}

export function cloneName(name: string): string {
  return `${name}-clone`
}
