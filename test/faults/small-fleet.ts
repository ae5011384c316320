import { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { Ledger } from '../../scripts/simnet/scenario/ledger.ts'

type Config = Record<string, unknown>

export interface SmallFleet {
  master: ProcessHost
  minions: ProcessHost[]
  ledger: Ledger
  /** The ids of the hosts that have started a job, once for each start. */
  ranOn(job: string): string[]
}

/** Lends `use` a master, and minions that are linked straight to it. */
export async function withFleet(
  { master: masterConfig, minions: configs }: { master?: Config; minions: Record<string, Config> },
  use: (fleet: SmallFleet) => Promise<void>,
): Promise<void> {
  const fleet = new ProcessFleet()
  const ledger = new Ledger(fleet.root)
  try {
    const master = await fleet.master('master', masterConfig)
    const flags = ['--join', master.address, '--token', await master.token()]
    const minions = Object.entries(configs).map(([id, config]) => {
      const host = fleet.host(id, flags, config)
      host.wrapper = ['env', `SIMNET_ID=${id}`, 'SHELL=/bin/sh']
      return host.start()
    })
    await master.answering(minions.length)
    const ranOn = (job: string) => ledger.runs(job).map(({ id }) => id)
    await use({ master, minions, ledger, ranOn })
  } finally {
    ledger.killRuns(Object.keys(configs))
    ledger.close()
    await fleet.destroy()
  }
}
