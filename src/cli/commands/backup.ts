import { stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import { pipeline } from 'node:stream'
import { createGzip } from 'node:zlib'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { frame } from '../../net/control/frames.ts'
import { writeWhole } from '../../os/files/content.ts'
import { ask, type ClientOptions, clientOptions, currentUser } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { notice } from '../terminal.ts'

const backup = command({
  name: 'backup',
  words: 'FILE',
  summary: 'Copy this running master to a file',
  details: "The file holds the master's key, and so commands the whole fleet. The config directory is not in it.",
  options: { force: { group: 'Backup:', type: 'boolean', describe: 'Replace FILE if it exists' }, ...clientOptions },
  examples: [['muster backup /srv/backups/master.muster', 'Take a backup while jobs go on']],
  async run(options, [file = '']) {
    const old = await stat(file).catch(() => null)
    if (old && !old.isFile()) throw usageError(`${file} is not a regular file.`, 'backup')
    if (old && !options.force) throw usageError(`${file} exists. To replace it, give --force.`, 'backup')
    try {
      await writeWhole(file, gzipped(framesOf(options)))
    } catch (error) {
      if (error instanceof MusterError || !codeOf(error)) throw error
      const cause = codeOf(error) === 'ENOENT' ? `the folder ${dirname(file)} does not exist` : messageOf(error)
      throw new MusterError('failed', `cannot write ${file}: ${cause}`)
    }
    notice(`wrote ${file}. It holds the master's key: keep it secret.`)
    return EXIT.ok
  },
})

/** An error of the source ends the stream, and so reaches its reader. */
async function* gzipped(source: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  yield* pipeline(source, createGzip({ level: 1 }), () => {})
}

async function* framesOf(options: ClientOptions): AsyncIterable<Buffer> {
  for await (const reply of ask(options, { type: 'backup', user: currentUser() }))
    if (reply.type === 'backup') yield frame(reply.part)
}

export const commands = [backup]
