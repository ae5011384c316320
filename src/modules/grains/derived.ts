// Salt's grains that formulas branch on, beyond what the host's files say.
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { promisify } from 'node:util'
import { limits } from '../../base/limits.ts'
import { runsSystemd } from '../../os/systemd.ts'
import { type Dict, toDict } from '../../value/value.ts'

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
