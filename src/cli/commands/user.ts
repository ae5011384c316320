import { parseSomeTimeMs } from '../../base/duration.ts'
import { formatMoment } from '../../base/moment.ts'
import type { UserRequest, UserView } from '../../features/access/protocol.ts'
import type { Request } from '../../features/control.ts'
import { askFor, askForOne, type ClientOptions, clientOptions, currentUser } from '../client.ts'
import { command, readOption, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inert } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { table } from '../output/table.ts'
import { viewValue } from '../output/view-value.ts'
import { passwordFromStdin, promptForPassword } from '../password.ts'
import { writeOut } from '../terminal.ts'

const group = 'User:'

function about(request: UserRequest): Request {
  return { type: 'users', request, user: currentUser() }
}

async function change(options: ClientOptions, request: UserRequest): Promise<number> {
  writeOut(`${inert((await askForOne(options, about(request), 'notice')).text)}\n`)
  return EXIT.ok
}

async function fetchUsers(options: ClientOptions): Promise<UserView[]> {
  return (await askFor(options, about({ type: 'list' }), 'users')).flatMap((reply) => reply.users)
}

const add = command({
  name: 'user add',
  words: 'NAME',
  summary: "Add a user of this master's API, or give one a new password and groups",
  details: 'Their rights come from external_auth in the config.',
  options: {
    'password-stdin': { group, type: 'boolean', describe: 'Read the password from standard input' },
    'no-password': { group, type: 'boolean', describe: 'The user will have only tokens' },
    group: { group, type: 'string', array: true, describe: 'For the rules of GROUP%: GROUP,...' },
    ...clientOptions,
  },
  examples: [
    ['muster user add alice --group ops', 'Ask for a password'],
    ['muster user add rundeck --password-stdin < secret.txt', 'In a script'],
  ],
  async run(options, [name = '']) {
    if (options['no-password'] && options['password-stdin'])
      throw usageError('--no-password and --password-stdin cannot both be given.', 'user add')
    const read = options['password-stdin'] ? passwordFromStdin : promptForPassword
    const groups = (options.group ?? []).flatMap((list) => String(list).split(','))
    return change(options, { type: 'add', name, password: options['no-password'] ? null : await read(), groups })
  },
})

const list = command({
  name: 'user list',
  words: '',
  summary: "List the users of this master's API",
  options: { ...outputOptions, ...clientOptions },
  examples: [['muster user list', 'See who has rights, sessions and tokens']],
  async run(options) {
    const output = await openOutput(options)
    const users = await fetchUsers(options)
    const headings = ['NAME', 'GROUPS', 'EAUTH', 'PASSWORD', 'SESSIONS', 'TOKENS', 'ADDED (UTC)']
    const rows = users.map(({ name, groups, eauth, hasPassword, sessions, tokens, addedAtMs }) => [
      name,
      groups.join() || '-',
      eauth.join() || '-',
      hasPassword ? 'yes' : 'no',
      String(sessions),
      String(tokens.length),
      formatMoment(addedAtMs),
    ])
    output.show(viewValue(users), { layout: (paint) => table(headings, rows, paint) })
    return EXIT.ok
  },
})

const remove = command({
  name: 'user delete',
  words: 'NAME',
  summary: 'Delete a user, and end their sessions and tokens',
  options: clientOptions,
  examples: [['muster user delete alice', 'Lock someone out at once']],
  run: (options, [name = '']) => change(options, { type: 'delete', name }),
})

const makeToken = command({
  name: 'user token',
  words: 'NAME',
  summary: "Make a long-lived API token with a user's rights",
  details: 'It is shown only now. See also: muster user token list, muster user token revoke',
  options: {
    ttl: { group, type: 'string', describe: 'How long it works (until it is revoked)' },
    eauth: { group, type: 'string', describe: 'The section of external_auth, if several give the user rights' },
    ...clientOptions,
  },
  examples: [['muster user token deploy --ttl 90d', "For a script's X-Auth-Token"]],
  async run(options, [name = '']) {
    const ttlMs = readOption(options, 'ttl', parseSomeTimeMs)
    const request = about({ type: 'token-make', name, eauth: options.eauth ?? null, ttlMs })
    writeOut(`${(await askForOne(options, request, 'token')).token}\n`)
    return EXIT.ok
  },
})

const listTokens = command({
  name: 'user token list',
  words: '',
  summary: 'List the API tokens that have not expired or been revoked',
  options: { ...outputOptions, ...clientOptions },
  examples: [['muster user token list', 'Find the name of a token to revoke']],
  async run(options) {
    const output = await openOutput(options)
    const users = await fetchUsers(options)
    const tokens = users.flatMap(({ name: user, tokens }) => tokens.map((token) => ({ ...token, user })))
    const headings = ['NAME', 'USER', 'EAUTH', 'MADE (UTC)', 'EXPIRES (UTC)']
    const rows = tokens.map(({ name, user, eauth, madeAtMs, expiresAtMs }) => [
      name,
      user,
      eauth,
      formatMoment(madeAtMs),
      expiresAtMs === null ? 'never' : formatMoment(expiresAtMs),
    ])
    output.show(viewValue(tokens), { layout: (paint) => table(headings, rows, paint) })
    return EXIT.ok
  },
})

const revokeToken = command({
  name: 'user token revoke',
  words: 'NAME',
  summary: 'End an API token',
  details: 'NAME is from the list, or the token itself.',
  options: clientOptions,
  examples: [['muster user token revoke "$TOKEN"', 'Revoke a token that has leaked']],
  run: (options, [token = '']) => change(options, { type: 'token-revoke', token }),
})

export const commands = [add, list, remove, makeToken, listTokens, revokeToken]
