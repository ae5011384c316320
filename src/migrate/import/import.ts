// `muster import-salt`: reads Salt's config directory, and writes muster's.
import { existsSync, realpathSync, statSync } from 'node:fs'
import { chmod, rename } from 'node:fs/promises'
import path from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { byCodeUnit } from '../../base/order.ts'
import { readConfigFile } from '../../config/directories.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import { replaceFile } from '../../os/files/replace-file.ts'
import type { Role } from '../../protocol/names.ts'
import { identityOf, type Overrides } from './identity.ts'
import { readSaltConfig, settingsIn } from './salt-config.ts'
import { translate } from './translate.ts'
import { configText } from './trial.ts'
import { type Verdict, verdictOn } from './verdict.ts'

export interface Imported {
  roles: Role[]
  joins: boolean
  verdicts: Verdict[]
  warnings: string[]
  /** The text of each file to write, by its path. */
  files: Map<string, string>
}

/** Writes nothing. */
export async function importSalt(saltDir: string, configDir: string, overrides: Overrides): Promise<Imported> {
  if (!statSync(saltDir, { throwIfNoEntry: false })?.isDirectory())
    throw new MusterError('unavailable', `${saltDir} is not a folder. Give Salt's config directory, such as /etc/salt.`)
  if (existsSync(configDir) && realpathSync(configDir) === realpathSync(saltDir))
    throw new MusterError('usage', `${configDir} is Salt's. With -c, name a config directory of muster's own.`)
  const warnings: string[] = []
  const host = {
    dir: saltDir,
    master: await readSaltConfig(saltDir, 'master', warnings),
    minion: await readSaltConfig(saltDir, 'minion', warnings),
  }
  const identity = identityOf(host, overrides, warnings)
  const { settings, verdicts } = await translate(host, identity, configDir)
  const files = new Map([[path.join(configDir, 'muster.yaml'), configText(settings)]])

  // `grains` stays a file of its own, since `grains.setval` changes that file and cannot override the config.
  const file = path.join(saltDir, 'grains')
  const grains = identity.roles.includes('minion') ? [...settingsIn(file, 'minion').values()] : []
  if (grains.length > 0) {
    files.set(path.join(configDir, 'grains'), readConfigFile(file)?.text ?? '')
    verdicts.push(verdictOn({ key: 'grains', file, line: 1 }, 'kept', 'as a file of that name'))
  }
  verdicts.sort((a, b) => byCodeUnit(a.file, b.file) || a.line - b.line)
  return { roles: identity.roles, joins: settings.has('join'), verdicts, warnings, files }
}

/** Only their owner can read the files. With `force`, one that differs is first renamed to NAME.old. */
export async function writeImported({ files }: Imported, force: boolean): Promise<void> {
  const taken = [...files].filter(([file, text]) => (readConfigFile(file)?.text ?? text) !== text).map(([file]) => file)
  if (taken.length > 0 && !force) {
    throw new MusterError(
      'unavailable',
      `nothing was written, since this would replace ${taken.join(' and ')}. Give --force, which keeps it as NAME.old.`,
    )
  }
  for (const [file, text] of files) {
    await makeDirectories(path.dirname(file))
    if (taken.includes(file)) await rename(file, `${file}.old`)
    await (existsSync(file) ? chmod(file, 0o600) : replaceFile(file, text, { mode: 0o600 }))
  }
}
