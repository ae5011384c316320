// Many real agents in one process, each with its own key, store and libp2p node.
import path from 'node:path'
import { parseAddress } from '../../src/base/address.ts'
import { batches } from '../../src/base/batches.ts'
import type { Log } from '../../src/base/log.ts'
import type { Settings } from '../../src/config/settings.ts'
import { defaultSettings } from '../../src/config/settings.ts'
import type { World } from '../../src/net/world.ts'
import { type Agent, startAgent } from '../../src/node/agent.ts'

const STARTS_AT_ONCE = 16

export const SILENT: Log = { debug() {}, info() {}, warn() {}, error() {} }

export interface CrowdOptions {
  /** Holds a data directory for each id. */
  root: string
  ids: string[]
  join: string[]
  token: string | null
  settings?: Partial<Settings>
  /** Stands between an agent and its world, to count or to meddle. */
  adapt?(world: World, id: string): World
}

export class Crowd {
  readonly agents = new Map<string, Agent>()

  async start({ root, ids, join, token, settings, adapt }: CrowdOptions): Promise<void> {
    const addresses = join.map((address) => parseAddress(address, 'join'))
    const start = async (id: string): Promise<void> => {
      const own = defaultSettings({ id, dataDir: path.join(root, id), join: addresses, token, ...settings })
      this.agents.set(id, await startAgent(own, SILENT, (world) => adapt?.(world, id) ?? world))
    }
    for (const some of batches(ids, STARTS_AT_ONCE)) await Promise.all(some.map(start))
  }

  async stop(): Promise<void> {
    await Promise.all([...this.agents.values()].map((agent) => agent.stop()))
    this.agents.clear()
  }
}
