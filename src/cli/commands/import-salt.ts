import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { resolveConfigDir } from '../../config/directories.ts'
import type { Imported } from '../../migrate/import/import.ts'
import type { Fate, Verdict } from '../../migrate/import/verdict.ts'
import type { Role } from '../../protocol/names.ts'
import { directoryOptions } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inertJson, inertLine } from '../output/inert.ts'
import { notice, writeOut } from '../terminal.ts'

const instead = { group: "In place of what Salt's config says:", type: 'string' } as const
const flag = { group: 'Choices:', type: 'boolean' } as const

const ROLES: Role[] = ['master', 'relay', 'minion']

const HEADINGS: Record<Fate, string> = {
  kept: 'Kept',
  wider: 'Kept, and wider than it looks: narrow it in muster.yaml',
  unneeded: 'No longer needed',
  unsupported: 'Unsupported, and left out',
  refused: 'Unsupported as it is: the agent will not start until you change it in muster.yaml',
}

const importSalt = command({
  name: 'import-salt',
  words: '[DIR]',
  summary: "Write this host's muster.yaml from Salt's config (/etc/salt)",
  details:
    "It lists what becomes of each setting, and changes nothing of Salt's.\n" +
    'Exit status: 0 if the agent can start with the file, 1 if it needs an edit, 2 or 64 if nothing was written.',
  options: {
    roles: { ...instead, describe: 'Any of master, relay and minion, with commas' },
    join: { ...instead, array: true, describe: 'Masters or relays to dial: HOST:PORT,...' },
    listen: { ...instead, describe: 'Where a master or a relay listens' },
    'fleet-fingerprint': { ...instead, describe: "Join no other fleet; from 'muster key --finger-fleet'" },
    'dry-run': { ...flag, alias: 'n', describe: 'Only list the settings' },
    force: { ...flag, describe: 'Replace muster.yaml and grains, keeping each as NAME.old' },
    out: { ...flag, type: 'string', choices: ['text', 'json'], describe: 'text or json' },
    'config-dir': { ...directoryOptions['config-dir'], describe: 'Where to write; also MUSTER_DIR' },
  },
  examples: [
    ['muster import-salt --dry-run', 'See what would carry over'],
    ['muster import-salt --join master1:4507', 'Make a second master part of the same fleet'],
  ],
  async run(options, [given = '/etc/salt']) {
    const overrides = {
      roles: options.roles === undefined ? undefined : readRoles(options.roles),
      join: options.join?.flatMap((list) => String(list).split(',')),
      listen: options.listen,
      fleetFingerprint: options['fleet-fingerprint'],
    }
    const { importSalt, writeImported } = await import('../../migrate/import/import.ts')
    const saltDir = path.resolve(given)
    let imported: Imported
    try {
      imported = await importSalt(saltDir, resolveConfigDir(options['config-dir']), overrides)
      if (!options['dry-run']) await writeImported(imported, options.force === true)
    } catch (error) {
      throw codeOf(error) ? new MusterError('unavailable', `cannot import ${saltDir}: ${messageOf(error)}.`) : error
    }
    const { verdicts, warnings, files, roles } = imported
    writeOut(options.out === 'json' ? `${inertJson(JSON.stringify(verdicts, null, 2))}\n` : listing(verdicts, saltDir))
    for (const warning of warnings) notice(warning)
    const written = `${options['dry-run'] ? 'would write' : 'wrote'} ${[...files.keys()].join(' and ')}`
    notice(`${written}, for a ${roles.join(' and ')}. ${nextStep(imported, overrides.fleetFingerprint !== undefined)}`)
    return verdicts.some(({ fate }) => fate === 'refused') ? EXIT.failed : EXIT.ok
  },
})

export const commands = [importSalt]

function readRoles(list: string): Role[] {
  const words = list.split(',').map((word) => word.trim().replace(/^syndic$/, 'relay'))
  const wrong = words.find((word) => !ROLES.some((role) => role === word))
  if (wrong !== undefined) throw usageError(`--roles: '${wrong}' is not one of ${ROLES.join(', ')}.`, 'import-salt')
  return ROLES.filter((role) => words.includes(role))
}

function listing(verdicts: Verdict[], saltDir: string): string {
  const rows = verdicts.map(({ key, file, line, fate, reason }) => {
    const place = `${file.startsWith(saltDir + path.sep) ? path.relative(saltDir, file) : file}:${line}`
    return { fate, key: inertLine(key), place: inertLine(place), reason: inertLine(reason) }
  })
  const widest = (column: 'key' | 'place') => rows.reduce((most, row) => Math.max(most, row[column].length), 0)
  const [keyWidth, placeWidth] = [widest('key'), widest('place')]
  const sections = Object.entries(HEADINGS).flatMap(([fate, heading]) => {
    const lines = rows
      .filter((row) => row.fate === fate)
      .map(({ key, place, reason }) => `  ${key.padEnd(keyWidth)}  ${place.padEnd(placeWidth)}  ${reason}`.trimEnd())
    return lines.length > 0 ? `${heading}\n${lines.join('\n')}\n` : []
  })
  return sections.join('\n')
}

function nextStep({ roles, joins }: Imported, isPinned: boolean): string {
  const token = `a token from: muster key token --role ${roles.join()}`
  if (joins && roles.join() !== 'minion') return `It enrols with ${token}`
  if (joins && isPinned) return `It joins only that fleet, once you accept its key there, or with ${token}`
  if (joins)
    return `Give it --fleet-fingerprint, from 'muster key --finger-fleet' on the master, or it enrols with ${token}`
  if (roles.includes('master'))
    return "It founds a new fleet; any further master needs --join. Once it runs, 'muster key --finger-fleet' gives the other hosts' --fleet-fingerprint."
  return "It has no master to join, so give --join, or use 'muster call --local'."
}
