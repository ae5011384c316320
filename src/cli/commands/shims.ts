import { existsSync } from 'node:fs'
import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { removeShims, writeShims } from '../../migrate/shims.ts'
import { directoryOptions } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inertLine } from '../output/inert.ts'
import { notice, writeOut } from '../terminal.ts'

const flag = { group: 'Choices:', type: 'boolean' } as const

const shims = command({
  name: 'shims',
  words: 'DIR',
  summary: 'Write salt, salt-call, salt-run, salt-key and salt-cp, which run muster',
  options: {
    force: { ...flag, describe: "Move Salt's own commands aside, if they are in DIR" },
    remove: { ...flag, describe: 'Remove the shims, and put back what they replaced' },
    'config-dir': { ...directoryOptions['config-dir'], describe: 'The config directory that the shims are to use' },
  },
  examples: [
    ['muster shims /usr/local/bin', "Put them before Salt's own on the PATH"],
    ['muster shims /usr/local/bin --remove', 'Go back to Salt'],
  ],
  async run(options, [given]) {
    if (!given) throw usageError('DIR is empty.', 'shims')
    const dir = path.resolve(given)
    const configDir = options['config-dir'] && path.resolve(options['config-dir'])
    const program = [process.execPath, ...process.argv.slice(1, 2)]
    let steps = 0
    const tell = (step: string) => {
      steps++
      writeOut(`${inertLine(step)}\n`)
    }
    const work = options.remove
      ? removeShims(dir, tell)
      : writeShims(dir, { program, configDir, force: options.force === true }, tell)
    await work.catch((error) => {
      throw codeOf(error) ? new MusterError('unavailable', `cannot change ${dir}: ${messageOf(error)}.`) : error
    })
    if (steps === 0) notice(`there are no shims in ${dir}.`)
    if (!options.remove) warnIfHidden(dir)
    return EXIT.ok
  },
})

export const commands = [shims]

function warnIfHidden(dir: string): void {
  const folders = (process.env.PATH ?? '').split(path.delimiter).map((folder) => path.resolve(folder))
  const earlier = folders.slice(0, folders.indexOf(dir)).find((folder) => existsSync(path.join(folder, 'salt-call')))
  if (!folders.includes(dir)) notice(`${dir} is not on your PATH.`)
  else if (earlier) notice(`${earlier} has a salt-call too, and comes earlier on your PATH.`)
}
