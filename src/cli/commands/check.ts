import { plural } from '../../base/plural.ts'
import { resolveConfigDir } from '../../config/directories.ts'
import { FINDING_KINDS } from '../../migrate/check/finding.ts'
import { directoryOptions } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inertJson, inertLine } from '../output/inert.ts'
import { writeError, writeOut } from '../terminal.ts'

const text = { group: 'Choices:', type: 'string' } as const

const COUNTED = { unsupported: 'unsupported', salt: 'about Salt itself', ignored: 'ignored' }

const check = command({
  name: 'check',
  words: '[DIR...]',
  summary: 'List what muster cannot run in a state tree',
  details:
    "Each DIR is a root of one tree. With none, it reads the config's file_roots, gitfs_remotes and pillar_roots.\n" +
    'It runs nothing. Exit status: 0 if nothing is unsupported, 1 if anything is, 2 if there was nothing to read.',
  options: {
    pillar: { ...text, array: true, describe: 'A root of the pillar' },
    saltenv: { ...text, describe: 'With no DIR, read this environment, such as a git branch' },
    out: { ...text, choices: ['text', 'json'], describe: 'text or json' },
    ...directoryOptions,
  },
  examples: [
    ['muster check', 'Check all that this master serves'],
    ['muster check salt formulas/* --pillar pillar', 'Check a working copy'],
  ],
  async run(options, states) {
    const selection = { states, pillar: options.pillar?.map(String) ?? [], saltenv: options.saltenv }
    if (selection.saltenv && states.length + selection.pillar.length > 0)
      throw usageError("--saltenv chooses among the config's environments, so it cannot go with a folder.", 'check')
    const { checkTrees } = await import('../../migrate/check/check.ts')
    const configDir = resolveConfigDir(options['config-dir'])
    const { fileCount, findings } = await checkTrees(selection, configDir, { data_dir: options['data-dir'] })
    const lines = findings.map(
      ({ file, line, kind, message }) => `${inertLine(`${file}:${line}: ${kind}: ${message}`)}\n`,
    )
    writeOut(options.out === 'json' ? `${inertJson(JSON.stringify(findings, null, 2))}\n` : lines.join(''))
    const counts = FINDING_KINDS.map(
      (kind) => `${findings.filter((each) => each.kind === kind).length} ${COUNTED[kind]}`,
    )
    writeError(`${plural(fileCount, 'file')}: ${counts.join(', ')}\n`)
    return findings.some(({ kind }) => kind === 'unsupported') ? EXIT.failed : EXIT.ok
  },
})

export const commands = [check]
