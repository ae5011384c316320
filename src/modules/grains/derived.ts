// Salt's grains that formulas branch on, beyond what the host's files say.
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { promisify } from 'node:util'
import { limits } from '../../core/limits.ts'
import { type Dict, toDict } from '../../core/value.ts'
import { runsSystemd } from '../host/systemd.ts'

export async function derivedGrains(id: string): Promise<Dict> {
  const serverId = createHash('sha256').update(id).digest().readUInt32BE(28) % 2 ** 31
  return toDict({ server_id: serverId, ...(runsSystemd() && { systemd: await systemdGrain() }) })
}

async function systemdGrain() {
  const asked = promisify(execFile)('systemctl', ['--version'], { timeout: limits.plugInLoadMaxMs })
  const [, version = 'UNDEFINED', features = ''] =
    /^systemd (\S+).*\n(.*)/.exec((await asked.catch(() => null))?.stdout ?? '') ?? []
  return { version, features }
}
