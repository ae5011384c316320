// The metrics that are read off the agent at each scrape.
import { Counter, Gauge, Registry } from 'prom-client'
import { VERSION } from '../../base/version.ts'
import type { ReturnerView } from '../../protocol/returners.ts'
import type { AgentReadings, MasterReadings, Sample } from './readings.ts'

type Row = [name: string, help: string, reading: number | boolean | Sample[]]

/** A registry of its own for each scrape, so that a site which has gone leaves no series behind. */
export function gaugesOf(readings: AgentReadings, ready: boolean): Registry {
  const registry = new Registry()
  const registers = [registry]
  const { hub, master, minion } = readings
  const rows: Row[] = [
    ...agentRows(readings, ready),
    ...(hub ? [hubRow(hub)] : []),
    ...(master ? masterRows(master) : []),
    ...(minion ? minionRows(minion) : []),
  ]
  for (const [name, help, reading] of rows) {
    const samples: Sample[] = Array.isArray(reading) ? reading : [[{}, Number(reading)]]
    if (!samples[0]) continue
    const gauge = new Gauge({ name, help, labelNames: Object.keys(samples[0][0]), registers })
    for (const [labels, value] of samples) gauge.set(labels, value)
  }
  const { user, system } = process.cpuUsage()
  new Counter({ name: 'process_cpu_seconds_total', help: 'CPU time used.', registers }).inc((user + system) / 1e6)
  return registry
}

function agentRows(agent: AgentReadings, ready: boolean): Row[] {
  const info = { id: agent.id, roles: agent.roles.join(), site: agent.site ?? '', version: VERSION }
  return [
    ['muster_agent_info', 'Which agent this is.', [[info, 1]]],
    ['muster_ready', 'Whether the agent is enrolled, reaches a master and can write to its disk.', ready],
    ['muster_store_writable', 'Whether the last write to the store succeeded.', agent.storeWritable],
    ['muster_warnings', 'Warnings that muster status shows, such as clones.', agent.warnings],
    ['muster_masters_in_reach', 'Masters that this agent has a way to, itself included.', agent.mastersInReach],
    ['muster_links', 'Open links, by what the other end is.', agent.links],
    ['muster_link_backlog_bytes', 'Sent on all links, and not yet taken by the network.', agent.linkBacklogBytes],
    ['process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()],
    ['process_start_time_seconds', 'When the process started, in Unix time.', performance.timeOrigin / 1000],
  ]
}

function hubRow(hub: NonNullable<AgentReadings['hub']>): Row {
  return ['muster_attached_minions', 'Minions that are linked to this master or relay itself.', hub.attachedMinions]
}

function masterRows(master: MasterReadings): Row[] {
  const each = (read: (returner: ReturnerView) => number): Sample[] =>
    master.returners.map((returner) => [{ returner: returner.name }, read(returner)])
  return [
    ['muster_minions', 'Accepted minions, by site and presence.', master.minions],
    ['muster_hubs', 'Masters and relays, by site and presence.', master.hubs],
    ['muster_pending_keys', 'Keys that wait to be accepted.', master.pendingKeys],
    ['muster_open_jobs', "This master's jobs that have a target without a final outcome.", master.openJobs],
    ['muster_open_targets', "The targets of this master's open jobs that are not final.", master.openTargets],
    ['muster_write_backlog_bytes', 'Results that have come and are not on the disk yet.', master.writeBacklogBytes],
    ['muster_history_bytes', 'About what the job history takes on the disk.', master.historyBytes],
    [
      'muster_returner_pending',
      'Jobs, results and events that a returner has yet to write.',
      each(({ pending }) => pending),
    ],
    ['muster_returner_lag_seconds', 'How long the oldest of those has waited.', each(({ lagMs }) => lagMs / 1000)],
    ['muster_returner_dropped', 'How many a returner never wrote.', each(({ dropped }) => dropped)],
    ['muster_returner_failing', "Whether a returner's last write failed.", each(({ error }) => Number(error !== null))],
  ]
}

function minionRows(minion: NonNullable<AgentReadings['minion']>): Row[] {
  return [
    ['muster_minion_running_jobs', 'Jobs that run on this host.', minion.runningJobs],
    ['muster_minion_waiting_jobs', 'Jobs that this host has taken on and not started.', minion.waitingJobs],
    ['muster_minion_outbox_results', 'Results that their issuer has not acknowledged.', minion.outboxResults],
    ['muster_minion_outbox_bytes', 'The size of those results.', minion.outboxBytes],
  ]
}
