import { existsSync } from 'node:fs'
import type { Arguments } from '../../core/declare.ts'
import { MusterError } from '../../core/errors.ts'
import { flag, integer, listOf, param, text } from '../../core/params.ts'
import type { Plain } from '../../core/value.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { allGroups, changeAccount, findUser, requireUser, type User } from '../../modules/host/accounts.ts'
import { oneAtATime } from '../../modules/host/one-at-a-time.ts'
import { runTool } from '../../modules/host/program.ts'
import { change, declareState, type StateContext, unchanged } from '../declare.ts'
import { readLines } from './text-file.ts'

const [yes, no] = [flag().default(true), flag().default(false)]
const [someText, someNumber] = [text().optional(), integer().optional()]

const params = {
  name: text(),
  uid: someNumber,
  gid: someText,
  usergroup: flag().optional(),
  allow_uid_change: no,
  allow_gid_change: no,
  groups: listOf(text()).optional(),
  optional_groups: listOf(text()).default([]),
  remove_groups: yes,
  home: someText,
  createhome: yes,
  shell: someText,
  unique: yes,
  system: no,
  // A line break would let it set another account's password too.
  password: param('one line of text', true, (value) =>
    typeof value === 'string' && !value.includes('\n') ? value : undefined,
  ).optional(),
  hash_password: no,
  enforce_password: yes,
  empty_password: no,
  fullname: someText,
  roomnumber: someText,
  workphone: someText,
  homephone: someText,
  other: someText,
  date: someNumber,
  mindays: someNumber,
  maxdays: someNumber,
  warndays: someNumber,
  inactdays: someNumber,
  expire: someNumber,
}

type UserArguments = Arguments<typeof params>

/** One thing about an account that is not as it should be. */
interface Fix {
  key: string
  shown: Plain
  apply(): Promise<unknown>
}

const GECOS = ['fullname', 'roomnumber', 'workphone', 'homephone', 'other'] as const

/** In the order of their fields in /etc/shadow, with the option of `chage` for each. */
const AGEING = [
  ['date', '-d'],
  ['mindays', '-m'],
  ['maxdays', '-M'],
  ['warndays', '-W'],
  ['inactdays', '-I'],
  ['expire', '-E'],
] as const

async function accountFixes(user: User, args: UserArguments, { session, test }: StateContext): Promise<Fix[]> {
  const fixes: Fix[] = []
  const fix = (key: string, shown: Plain, ...options: string[]) =>
    fixes.push({ key, shown, apply: () => changeAccount(['usermod', ...options], user.name, session.host) })
  const all = await allGroups(session.host)
  const gid = args.gid ?? (args.usergroup ? user.name : undefined)
  const primary = all.find((group) => group.gid === user.gid)?.name
  if (args.uid !== undefined && args.uid !== user.uid)
    fix('uid', args.uid, '-u', String(args.uid), ...(args.unique ? [] : ['-o']))
  if (gid !== undefined && gid !== primary && gid !== String(user.gid)) fix('gid', gid, '-g', gid)
  const risky = fixes.find(({ key }) => !(key === 'uid' ? args.allow_uid_change : args.allow_gid_change))?.key
  if (risky)
    throw new MusterError(
      'failed',
      `Changing the ${risky} of ${user.name} leaves their files behind. Allow it with allow_${risky}_change: True.`,
    )

  if (args.home !== undefined && args.home.replace(/(?<=.)\/$/, '') !== user.home.replace(/(?<=.)\/$/, ''))
    fix('home', args.home, '-d', args.home)
  if (args.shell !== undefined && args.shell !== user.shell) fix('shell', args.shell, '-s', args.shell)
  const fields = user.gecos.split(',')
  const gecos = GECOS.map(
    (key, index) => args[key] ?? (key === 'other' ? fields.slice(index).join() : fields[index]) ?? '',
  )
  const trimmed = (text: string) => text.replace(/,+$/, '')
  if (trimmed(gecos.join()) !== trimmed(user.gecos)) fix('gecos', trimmed(gecos.join()), '-c', trimmed(gecos.join()))

  const exists = (name: string) => all.some((group) => group.name === name)
  const unknown = args.groups?.find((name) => !exists(name))
  if (unknown && !test) throw new MusterError('failed', `Group ${unknown} does not exist on this host.`)
  const had = all.filter(({ members }) => members.includes(user.name)).map(({ name }) => name)
  const kept = args.remove_groups && args.groups ? [] : had
  const groups = [...new Set([...kept, ...(args.groups ?? []), ...args.optional_groups.filter(exists)])]
  const others = (names: string[]) =>
    names
      .filter((name) => name !== primary)
      .sort()
      .join()
  if (others(groups) !== others(had)) fix('groups', groups, '-G', groups.join())
  return fixes
}

/** Hashes with the method and the salt of the `stored` hash where it can, so that the same password is no change. */
async function hashOf(password: string, stored: string, host: FunctionContext): Promise<string> {
  if (Buffer.byteLength(password) > 256) throw new MusterError('usage', 'hash_password takes at most 256 bytes.')
  const [, method = '6', salt] = /^\$([156])\$((?:rounds=\d+\$)?[^$]+)\$/.exec(stored) ?? []
  const argv = ['openssl', 'passwd', `-${method}`, ...(salt ? ['-salt', salt] : []), '-stdin']
  return (await runTool(argv, host, { stdin: `${password}\n` })).trim()
}

async function shadowFixes(args: UserArguments, isNew: boolean, { session: { host } }: StateContext): Promise<Fix[]> {
  const given = args.empty_password ? '' : isNew || args.enforce_password ? args.password : undefined
  if (given === undefined && AGEING.every(([key]) => args[key] === undefined)) return []
  const row = (await readLines('/etc/shadow')).find((line) => line.startsWith(`${args.name}:`))
  const [, hash = '', ...days] = row?.split(':') ?? []
  const password = given && args.hash_password ? await hashOf(given, hash, host) : given
  const fixes = AGEING.flatMap(([key, option], index): Fix[] =>
    args[key] === undefined || args[key] === Number(days[index] || -1)
      ? []
      : [{ key, shown: args[key], apply: () => changeAccount(['chage', option, String(args[key])], args.name, host) }],
  )
  if (password === undefined || password === hash) return fixes
  const apply = () =>
    oneAtATime('accounts', () => runTool(['chpasswd', '-e'], host, { stdin: `${args.name}:${password}\n` }))
  return [{ key: 'password', shown: 'XXX-REDACTED-XXX', apply }, ...fixes]
}

function homeFixes(
  { name, home: old }: User,
  { home = old, createhome }: UserArguments,
  { session }: StateContext,
): Fix[] {
  if (!createhome || existsSync(home) || home === '/nonexistent') return []
  const apply = async () => {
    const { uid, gid } = await requireUser(name, session.host)
    await session.call('file.makedirs', [home])
    await session.call('file.mkdir', [home], { user: uid, group: gid })
  }
  return [{ key: 'home', shown: home, apply }]
}

async function add(args: UserArguments, context: StateContext): Promise<void> {
  const { name, uid, gid, groups, home, shell, unique, system, createhome } = args
  await context.session.call('user.add', [name], { uid, gid, groups, home, shell, unique, system, createhome })
  const user = await requireUser(name, context.session.host)
  for (const fix of [...(await accountFixes(user, args, context)), ...(await shadowFixes(args, true, context))])
    await fix.apply()
}

export const present = declareState({
  name: 'user.present',
  help: 'Add a user, or bring one up to date. password is a hash, or with hash_password the text to hash.',
  params,
  unsupported: 'password_lock loginclass nologinit gid_from_name',
  async run(args, context) {
    if (!args.hash_password && args.password?.includes(':'))
      throw new MusterError(
        'usage',
        'password must be a hash, which has no colon. For plain text add hash_password: True.',
      )
    const subject = `User ${args.name}`
    const user = await findUser(args.name, context.session.host)
    if (!user) return change(context, [subject, 'added'], { name: args.name }, () => add(args, context))
    const fixes = [
      ...(await accountFixes(user, args, context)),
      ...(await shadowFixes(args, false, context)),
      ...homeFixes(user, args, context),
    ]
    if (fixes.length === 0) return unchanged(`${subject} is up to date`)
    return change(
      context,
      [subject, 'updated'],
      Object.fromEntries(fixes.map(({ key, shown }) => [key, shown])),
      async () => {
        for (const fix of fixes) await fix.apply()
      },
    )
  },
})

export const absent = declareState({
  name: 'user.absent',
  help: 'Remove a user, and with purge their home.',
  params: { name: text(), purge: no, force: no },
  async run({ name, purge, force }, context) {
    if (!(await findUser(name, context.session.host))) return unchanged(`User ${name} is absent`)
    return change(context, [`User ${name}`, 'removed'], { [name]: 'removed' }, () =>
      context.session.call('user.delete', [name], { remove: purge, force }),
    )
  },
})
