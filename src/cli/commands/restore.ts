import { resolve } from 'node:path'
import { formatMoment } from '../../base/moment.ts'
import { plural } from '../../base/plural.ts'
import { readConfigFiles, resolveConfigDir } from '../../config/directories.ts'
import { clientOptions, musterFor } from '../client.ts'
import { command } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { notice } from '../terminal.ts'

const restore = command({
  name: 'restore',
  words: 'FILE',
  summary: 'Fill an empty data directory from a backup',
  details: 'The master that the backup was taken of must be gone for good. No job is sent again.',
  options: clientOptions,
  examples: [['muster restore /srv/backups/master.muster', 'Then start the master at its old address']],
  async run(options, [file = '']) {
    const { Config } = await import('../../config/config.ts')
    const { loadSettings } = await import('../../features/settings.ts')
    const { restoreBackup } = await import('../../features/backup/restore.ts')
    const configDir = resolveConfigDir(options['config-dir'])
    // The role may come only from the agent's flags, and the config may hold keys that no other role takes.
    const { dataDir } = loadSettings(configDir, { data_dir: options['data-dir'], roles: ['master'] }).settings
    const roles = new Config(configDir, readConfigFiles(configDir), {}).get('roles')?.commaItems() ?? []
    const { head, openJobs } = await restoreBackup(resolve(file), dataDir)
    const taken = `${formatMoment(head.takenAtMs)} UTC`
    notice(`restored master ${head.id} into ${dataDir}, as it was at ${taken}.`)
    if (openJobs > 0) notice(`${plural(openJobs, 'job')} had open targets. They will be lost, and are not sent again.`)
    notice(
      'its sessions and tokens are void. Later revocations come back from the relays and minions that know of them.',
    )
    // A role's flag would replace the config's roles.
    const flag = roles.some((role) => role.text() === 'master') ? '' : ' --master'
    notice(`start it at its old address, with its service or its old flags: ${musterFor(options)} agent${flag}`)
    return EXIT.ok
  },
})

export const commands = [restore]
