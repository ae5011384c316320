import { formatDuration, parseSomeTimeMs } from '../../base/duration.ts'
import { formatMoment } from '../../base/moment.ts'
import type { TokenView } from '../../features/enrolment/tokens.ts'
import { parseCount } from '../../protocol/amount.ts'
import type { Role } from '../../protocol/names.ts'
import { askFor, askForOne, clientOptions, currentUser } from '../client.ts'
import { command, readOption, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inert } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { table } from '../output/table.ts'
import { viewValue } from '../output/view-value.ts'
import { writeOut } from '../terminal.ts'

const text = { group: 'Token:', type: 'string' } as const

const make = command({
  name: 'key token',
  words: '',
  summary: 'Make a token that enrols hosts with no manual accept',
  details: 'See also: muster key token list, muster key token revoke',
  options: {
    role: { ...text, array: true, describe: 'minion (the default), relay or master, or several with commas' },
    site: { ...text, describe: 'Put its hosts in SITE; a master becomes a site master' },
    ttl: { ...text, describe: 'How long it works (1h)' },
    uses: { ...text, describe: 'How many hosts it enrols (any number; 1 for a relay, a master or an id)' },
    id: { ...text, describe: 'Enrol only this id, and replace the key that holds it' },
    ephemeral: { ...text, describe: 'Delete its hosts once they have been down this long' },
    ...clientOptions,
  },
  examples: [
    ['muster key token --role relay --site east', "For a site's relay"],
    ['muster key token --id web1', 'For a re-imaged host'],
    ['muster key token --ttl 30d --ephemeral 30m', 'For autoscaled hosts'],
  ],
  async run(options) {
    const roles = (options.role ?? ['minion']).flatMap((list) => String(list).split(',')).map(readRole)
    const { token } = await askForOne(
      options,
      {
        type: 'token-make',
        user: currentUser(),
        roles: [...new Set(roles)],
        site: options.site ?? null,
        id: options.id ?? null,
        ttlMs: readOption(options, 'ttl', parseSomeTimeMs),
        uses: readOption(options, 'uses', (count, what) => parseCount(count, what, 1)),
        ephemeralMs: readOption(options, 'ephemeral', parseSomeTimeMs),
      },
      'token',
    )
    writeOut(`${token}\n`)
    return EXIT.ok
  },
})

function readRole(word: string): Role {
  const role = word.trim() === 'syndic' ? 'relay' : word.trim()
  if (role === 'master' || role === 'relay' || role === 'minion') return role
  throw usageError(`--role: '${word}' is not a role. Give minion, relay or master.`, 'key token')
}

const list = command({
  name: 'key token list',
  words: '',
  summary: 'List the tokens that have not expired or been revoked',
  options: { ...outputOptions, ...clientOptions },
  examples: [['muster key token list', 'Find the name of a token to revoke']],
  async run(options) {
    const output = await openOutput(options)
    const tokens = (await askFor(options, { type: 'token-list' }, 'tokens')).flatMap((reply) => reply.tokens)
    const headings = ['NAME', 'ROLES', 'SITE', 'ID', 'EXPIRES (UTC)', 'USED', 'EPHEMERAL', 'MADE BY']
    output.show(viewValue(tokens), { layout: (paint) => table(headings, tokens.map(row), paint) })
    return EXIT.ok
  },
})

function row({ name, roles, site, id, expiresAtMs, uses, used, ephemeralMs, madeBy }: TokenView): string[] {
  const usage = uses === null ? String(used) : `${used}/${uses}`
  const ephemeral = ephemeralMs === null ? '-' : formatDuration(ephemeralMs)
  return [name, roles.join(','), site ?? '-', id ?? '-', formatMoment(expiresAtMs), usage, ephemeral, madeBy]
}

const revoke = command({
  name: 'key token revoke',
  words: 'NAME',
  summary: 'Stop a token from enrolling more hosts',
  details: 'NAME is from the list, or the token itself. The hosts that it has enrolled stay.',
  options: clientOptions,
  examples: [['muster key token revoke "$TOKEN"', 'Revoke a token that has leaked']],
  async run(options, [token = '']) {
    for (const reply of await askFor(options, { type: 'token-revoke', token, user: currentUser() }, 'notice')) {
      writeOut(`${inert(reply.text)}\n`)
    }
    return EXIT.ok
  },
})

export const tokenCommands = [make, list, revoke]
