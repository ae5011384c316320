// Salt's grains that formulas branch on, beyond what the host's files say.
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { stat } from 'node:fs/promises'
import { promisify } from 'node:util'
import { limits } from '../../base/limits.ts'
import { which } from '../../os/processes/program.ts'
import { type Dict, toDict, type Value } from '../../value/value.ts'

/** SUSE's Salt takes `server_id` from the hash of whichever Python runs it, so there is no value to agree with. */
export function serverIdGrain(id: string, osFamily: Value | undefined): Dict {
  if (osFamily === 'Suse') return new Map()
  return toDict({ server_id: createHash('sha256').update(id).digest().readUInt32BE(28) % 2 ** 31 })
}

/** Every state run reads the grains, and asking takes longer than all the others do. */
let lastAnswer: { stamp: string; text: string } | undefined

async function versionText(systemctl: string): Promise<string> {
  const { ino, ctimeMs } = await stat(systemctl)
  const stamp = [systemctl, ino, ctimeMs].join()
  if (lastAnswer?.stamp !== stamp) {
    const { stdout } = await promisify(execFile)(systemctl, ['--version'], { timeout: limits.plugInLoadMaxMs })
    lastAnswer = { stamp, text: stdout }
  }
  return lastAnswer.text
}

/** As in Salt, the grain exists wherever systemd is installed, even in an image that is being built. */
export async function systemdGrain(): Promise<Dict> {
  const systemctl = await which('systemctl')
  if (!systemctl || !(await which('localectl'))) return new Map()
  const [, version = 'UNDEFINED', features = ''] =
    /^systemd (\S+).*\n(.*)/.exec(await versionText(systemctl).catch(() => '')) ?? []
  return toDict({ systemd: { version, features } })
}
