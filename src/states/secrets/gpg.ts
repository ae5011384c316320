// Armoured PGP messages, decrypted by the real gpg.
import { join, sep } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Settings } from '../../config/settings.ts'
import { runProcess } from '../../os/processes/process.ts'
import { lines, which } from '../../os/processes/program.ts'

/** A truncated message matches to the end of the text, and so fails to decrypt. */
const MESSAGE = /(-----BEGIN PGP MESSAGE-----.*?(?:-----END PGP MESSAGE-----|$))/s
const NEWLINE = 0x0a

/** Replaces each message in the text. As in Salt, the newlines at the end of the whole are dropped. */
export async function decryptText(text: string, settings: Settings): Promise<Buffer> {
  const keydir = settings.states.sources.gpgKeydir ?? join(settings.configDir, 'gpgkeys')
  const pieces: Buffer[] = []
  for (const [index, piece] of text.split(MESSAGE).entries())
    pieces.push(index % 2 === 0 ? Buffer.from(piece) : await decryptMessage(piece.replaceAll('\\n', '\n'), keydir))
  const whole = Buffer.concat(pieces)
  return whole.subarray(0, whole.findLastIndex((byte) => byte !== NEWLINE) + 1)
}

async function decryptMessage(message: string, keydir: string): Promise<Buffer> {
  const gpg = await which('gpg')
  if (!gpg) throw new MusterError('failed', 'gpg is not installed')
  const argv = [gpg, '--homedir', keydir, '--batch', '--no-tty', '--status-fd', '2', '--decrypt']
  // Other minions' pillars may be waiting for this secret, so no one job's signal may stop the process.
  const supervisor = { signal: AbortSignal.timeout(limits.pillarCompileMaxMs), spawned() {} }
  const done = await runProcess(
    { argv, cwd: sep, env: { ...process.env, LC_ALL: 'C' } },
    { stdin: message },
    supervisor,
  )
  if (done.stoppedBy) throw new MusterError('failed', 'gpg timed out')
  if (done.droppedBytes > 0) throw new MusterError('failed', 'it is too large')
  const said = lines(done.stderr.toString())
  // The exit status is ignored, since it also fails for a signature whose key is unknown, which does no harm.
  if (said.includes('[GNUPG:] DECRYPTION_OKAY') && !said.includes('[GNUPG:] DECRYPTION_FAILED')) return done.stdout
  const cause = said.findLast((line) => line.startsWith('gpg: ')) ?? 'it is not encrypted'
  throw new MusterError('failed', `${cause} (gpg_keydir is ${keydir})`)
}
