// What a running agent holds once its garbage is collected.
import { readFileSync, rmSync } from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import type { ProcessHost } from './process-host.ts'
import { until } from './until.ts'
import { openFiles } from './usage.ts'

const PROBE = fileURLToPath(new URL('probe.cjs', import.meta.url))

export interface Holdings {
  heapMiB: number
  handles: number
  timers: number
}

/** From its next start on, the host answers `holdingsOf`. */
export function addProbe(host: ProcessHost): void {
  host.wrapper.push('env', `SIMNET_PROBE_DIR=${host.dir}`, `NODE_OPTIONS=--expose-gc --require "${PROBE}"`)
}

export async function holdingsOf(host: ProcessHost): Promise<Holdings> {
  const file = path.join(host.dir, 'probe.json')
  rmSync(file, { force: true })
  host.signal('SIGURG')
  const probed = await until(`${host.id} to answer the probe`, () => JSON.parse(readFileSync(file, 'utf8')))
  // LevelDB keeps a bounded number of its own files open, and more of them as the history grows.
  const files = openFiles(host.process?.pid).filter((target) => !target.includes('/store/'))
  return { ...probed, handles: probed.handles + files.length }
}
