import { formatAddress } from '../../base/address.ts'
import { plural } from '../../base/plural.ts'
import { VERSION } from '../../base/version.ts'
import { fleetFingerprint } from '../../fleet/fleet-fingerprint.ts'
import { fingerprint } from '../../fleet/keys.ts'
import { ownId } from '../../net/agent-context.ts'
import type { NodeContext } from '../context.ts'
import type { Diagnosis, StatusView } from './protocol.ts'

type Services = Pick<
  NodeContext,
  | 'channel'
  | 'fleetCheck'
  | 'journal'
  | 'master'
  | 'membership'
  | 'minion'
  | 'parts'
  | 'settings'
  | 'uplinks'
  | 'warnings'
>

function ownFleetFingerprint({ membership, fleetCheck }: Services): string | null {
  const fleet = membership.fleet ?? fleetCheck.pinned ?? fleetCheck.shown
  return fleet && fleetFingerprint(fleet)
}

function fleetStanding(node: Services): string {
  const print = ownFleetFingerprint(node)
  const { fleet } = node.membership
  if (fleet) return `${fleet}; fleet fingerprint ${print}`
  if (!print) return 'none joined yet'
  return node.fleetCheck.pinned
    ? `none joined yet; it takes only the fleet fingerprint ${print}`
    : `none joined yet; it was shown the fleet fingerprint ${print}. Compare that with a master's: muster key --finger-fleet`
}

/** The status that any host can give. A master adds its view of the fleet. */
export function ownStatus(node: Services): StatusView {
  const { membership, settings, minion } = node
  const uplinks = node.uplinks().flatMap((uplink) => uplink.view())
  return {
    id: ownId(node),
    roles: settings.roles,
    site: membership.self?.site ?? null,
    fleet: membership.fleet,
    fleetFingerprint: ownFleetFingerprint(node),
    version: VERSION,
    uplinks,
    tree: [],
    minions: null,
    openJobs: minion?.runs.list().length ?? 0,
    warnings: node.warnings(),
  }
}

/** What to check, by the result of the last dial. */
const ADVICE: [RegExp, string][] = [
  [/cannot resolve/, 'the name: check DNS, and the spelling in --join'],
  [/no protocol|distant release|did not show its fleet/, 'the releases: upgrade the older of the two'],
  [/another fleet/, 'the fleet identity: check that --join names the right fleet'],
  [/pending|holds the id/, 'the key: it needs an operator on a master, as said above'],
  [/clone|rejected|revoked|deleted|token/, 'the key, as said above'],
  [/./, 'the connection: check that the agent there runs and listens on that port, and any firewall between'],
]

/** What a host is told when its key is not in the roster. A minion is never sent its own revocation. */
const NOT_ACCEPTED = /^(its key (is pending|was rejected|was deleted|has been revoked)|another key holds the id)/

function keyStanding(node: Services, uplinks: StatusView['uplinks']): string {
  const { self } = node.membership
  if (!self) return node.membership.isRevoked ? 'its key was revoked' : 'it has no grant'
  const grant = `as ${self.roles.join(', ')} in site ${self.site}`
  const turnedAway = !uplinks.some(({ linked }) => linked) && uplinks.some(({ detail }) => NOT_ACCEPTED.test(detail))
  return turnedAway ? `no longer accepted; it was enrolled ${grant}` : `granted ${grant}`
}

/** What to check next, or null if nothing is wrong. */
function adviceFor(node: Services, uplinks: StatusView['uplinks']): string | null {
  const { journal, channel, master, minion } = node
  if (journal.failure) return 'free some room in the data directory'
  if (master && node.membership.isRevoked)
    return 'this master was retired: stop it, or enrol it afresh with an empty data directory and a new token'
  if (minion?.tenancyBidder.warnings().length)
    return 'give one of the two an empty data directory, its own id and a token'
  if (channel.reach().size > 0) {
    return minion && channel.reach(true).size === 0
      ? "direct_returns holds its results, as no master can be dialled: check the masters' --advertise, and any firewall between"
      : null
  }
  if (uplinks.some(({ linked }) => linked))
    return 'this host is linked, but what it is linked to reaches no master: run "muster why" there'
  const problem = uplinks.map(({ detail }) => detail).join('\n')
  return ADVICE.find(([sign]) => sign.test(problem))?.[1] ?? 'give it --join'
}

export function ownDiagnosis(node: Services): Diagnosis {
  const { membership, settings, channel, minion } = node
  const { uplinks, warnings } = ownStatus(node)
  const masters = [...channel.reach().keys()].map((key) => membership.idOf(key))
  const held = minion?.outbox.size ?? 0
  const joined = settings.join.map(formatAddress)
  const isForReturns = (address: string): boolean => settings.directReturns && !node.master && !joined.includes(address)
  const advice = adviceFor(
    node,
    uplinks.filter(({ address }) => !isForReturns(address)),
  )
  const lines = [
    ['key', `${keyStanding(node, uplinks)}; fingerprint ${fingerprint(membership.key)}`],
    ['fleet', fleetStanding(node)],
    ...uplinks.map(({ address, linked, detail }) => [
      isForReturns(address) ? 'returns' : 'link',
      `${address}: ${linked ? 'linked to ' : ''}${detail}`,
    ]),
    ['masters', masters.length > 0 ? masters.join(', ') : 'none in reach'],
    ...(held > 0 ? [['results', `${plural(held, 'result')} not yet acknowledged by the issuer`]] : []),
    ...node.parts.all.flatMap((part) => part.facts?.() ?? []),
    ...warnings.map((warning) => ['warning', warning]),
    ...(minion?.recent.list() ?? [])
      .slice(0, 3)
      .map(({ functions, report }) => ['job', `${report.jid} ${functions.join()}: ${report.outcome}`]),
    ['next', advice ?? 'nothing: this host reaches the fleet'],
  ]
  const healthy = advice === null
  return { type: 'story', id: ownId(node), healthy, lines: lines.map(([label = '', text = '']) => ({ label, text })) }
}
