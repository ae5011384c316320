// A node in the real world: LevelDB, libp2p, the system's clock and a control socket.

import { randomBytes } from 'node:crypto'
import { networkInterfaces } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import type { MusterError } from '../base/errors.ts'
import type { Log } from '../base/log.ts'
import { SystemClock } from '../base/system-clock.ts'
import { VERSION } from '../base/version.ts'
import type { Settings } from '../config/settings.ts'
import { accessOptions } from '../features/access/options.ts'
import type { Control } from '../features/control.ts'
import { keyPolicy } from '../features/enrolment/key-policy.ts'
import type { Feature } from '../features/feature.ts'
import { AgentBulk } from '../features/files/agent-bulk.ts'
import { hasPillar } from '../features/pillar/has-pillar.ts'
import { ed25519 } from '../fleet/keys.ts'
import { chacha20Poly1305 } from '../fleet/sealing.ts'
import { parseToken } from '../fleet/token.ts'
import { serveControl } from '../net/control/socket.ts'
import type { World } from '../net/world.ts'
import { recoverProcesses } from '../os/processes/leftovers.ts'
import { quarantineIn } from '../store/quarantine.ts'
import { Libp2pNetwork } from '../transport/libp2p-network.ts'
import { loadCapabilities } from './capabilities.ts'
import { openDataDir } from './data-dir.ts'
import type { Node } from './node.ts'
import { openNode } from './node.ts'

export interface Agent {
  control: Control
  /** Resolves on a fault that the agent cannot outlive, such as an expired token. */
  failed: Promise<MusterError>
  /** Resolves once `stop` would cut no job short. */
  idle(): Promise<void>
  stop(): Promise<void>
  node: Node
  network: Libp2pNetwork
  bulk: AgentBulk
  apiUrl: string | null
}

const MASTER_BUFFER_BYTES = 8 * 1024 * 1024
const IDLE_POLL_MS = 250
const BUFFER_BYTES = 256 * 1024

/** `adapt` lets a harness that runs many agents in one process stand between each and its world. */
export async function startAgent(
  settings: Settings,
  log: Log,
  adapt = (world: World): World => world,
  features?: readonly Feature[],
): Promise<Agent> {
  if (settings.token !== null) parseToken(settings.token)
  const undo: (() => unknown)[] = []
  const undoAll = async (): Promise<void> => {
    for (const step of undo.toReversed()) await step()
  }
  let stopping: Promise<void> | undefined
  let fail: (error: MusterError) => void = () => {}
  const failed = new Promise<MusterError>((resolve) => {
    fail = resolve
  })

  try {
    const { disk, seed, provenance, close } = await openDataDir(
      settings.dataDir,
      settings.roles.includes('master') ? MASTER_BUFFER_BYTES : BUFFER_BYTES,
    )
    undo.push(close)
    const released = new AbortController()
    undo.push(() => released.abort())
    const processTracker = await recoverProcesses(settings.dataDir, released.signal, log)
    const identity = ed25519.signer(seed)
    const clock = new SystemClock()
    undo.push(() => clock.stop())
    const network = await Libp2pNetwork.start(seed, identity.key, log)
    undo.push(() => network.stop())
    const bulk = new AgentBulk(settings.dataDir)
    undo.push(() => bulk.stop())
    const capabilities = await loadCapabilities(settings.roles, features)
    const world: World = {
      bulk,
      processTracker,
      quarantine: quarantineIn(settings.dataDir),
      clock,
      random: randomBytes,
      signatures: ed25519,
      cipher: chacha20Poly1305,
      identity,
      disk,
      provenance,
      clockOriginMs: Number(process.hrtime.bigint()) / 1e6 - clock.now(),
      network,
      gossip: network.gossip,
      log,
      pid: process.pid,
      createExecutor: (effective) => capabilities.catalog.executor(effective, log),
      keyPolicy: (id) => keyPolicy(node.settings, log, id),
      hasPillar: () => hasPillar(node.settings.states),
      ownAddress,
    }
    const node: Node = await openNode(adapt(world), settings, capabilities, fail)
    await Promise.all([...processTracker.inherited].map((unclaimed) => unclaimed.end()))
    // The socket closes only after running jobs have had their grace, since they may use it.
    const socket: { close?(): Promise<void>; closeMetrics?(): Promise<void> } = {}
    undo.push(
      () => socket.closeMetrics?.(),
      () => socket.close?.(),
      () => released.abort(),
      () => node.stop(),
    )
    if (settings.metrics) {
      const { serveMetrics } = await import('../api/metrics/server.ts')
      const { instrumentsOf } = await import('../api/metrics/instruments.ts')
      socket.closeMetrics = (await serveMetrics(settings.metrics, instrumentsOf(node), log)).close
    }
    await bulk.start(node, network)
    await node.start()
    const server = await serveControl(settings, node.control, log)
    socket.close = () => server.close()
    const { api, publisherAcl } = accessOptions.of(settings)
    const listeners =
      node.master && (api || publisherAcl.length > 0) ? await (await import('./listeners.ts')).open(node.master) : null
    undo.push(() => listeners?.close())
    log.info({ id: node.settings.id, roles: settings.roles.join(), version: VERSION }, 'agent started')
    const stop = (): Promise<void> => {
      stopping ??= undoAll()
      return stopping
    }
    return {
      control: node.control,
      failed,
      async idle() {
        do await sleep(IDLE_POLL_MS)
        while (node.isBusy())
      },
      stop,
      node,
      network,
      bulk,
      apiUrl: listeners?.apiUrl ?? null,
    }
  } catch (error) {
    await undoAll()
    throw error
  }
}

function ownAddress(): string | undefined {
  return Object.values(networkInterfaces())
    .flat()
    .find((entry) => entry?.family === 'IPv4' && !entry.internal)?.address
}
