import { createWriteStream, existsSync } from 'node:fs'
import { rename, rm, stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { createGzip } from 'node:zlib'
import { codeOf, MusterError, messageOf } from '../../core/errors.ts'
import { frame } from '../../node/control-frames.ts'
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
    const draft = `${file}.${process.pid}.part`
    try {
      const sink = createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true })
      await pipeline(framesOf(options), createGzip({ level: 1 }), sink)
      await rename(draft, file)
    } catch (error) {
      if (existsSync(draft)) await rm(draft)
      if (error instanceof MusterError || !codeOf(error)) throw error
      const cause = codeOf(error) === 'ENOENT' ? `the folder ${dirname(file)} does not exist` : messageOf(error)
      throw new MusterError('failed', `cannot write ${file}: ${cause}`)
    }
    notice(`wrote ${file}. It holds the master's key: keep it secret.`)
    return EXIT.ok
  },
})

async function* framesOf(options: ClientOptions): AsyncIterable<Buffer> {
  for await (const reply of ask(options, { type: 'backup', user: currentUser() }))
    if (reply.type === 'backup') yield frame(reply.part)
}

export const commands = [backup]
