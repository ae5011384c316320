import { existsSync } from 'node:fs'
import { MusterError } from '../../../base/errors.ts'
import { oneAtATime } from '../../../base/one-at-a-time.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer, listOf, param, text, withHelp } from '../../../functions/params.ts'
import type { FunctionContext } from '../../../modules/context.ts'
import { gecosField } from '../../../modules/shared/gecos.ts'
import { changeAccount, findGroup, requireUser, type User } from '../../../os/accounts.ts'
import { runTool } from '../../../os/processes/program.ts'
import type { Plain } from '../../../value/value.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { change, type Plan, unchanged } from '../../plan.ts'
import { readLines } from '../text-file.ts'
import { userNamed } from './by-name.ts'
import { planGroups, wantedGroups } from './user-groups.ts'

const [yes, no] = [flag().default(true), flag().default(false)]
const [someText, someNumber] = [text().optional(), integer().optional()]

const params = {
  name: text(),
  uid: someNumber,
  gid: withHelp(someText, 'The primary group, by name or number.'),
  usergroup: withHelp(flag().optional(), "Whether the primary group is one of the user's own name."),
  allow_uid_change: withHelp(no, 'Without it, another uid than the user has fails the state.'),
  allow_gid_change: withHelp(no, 'The same for the primary group.'),
  groups: withHelp(listOf(text()).optional(), 'Supplementary groups. One that is missing fails the state.'),
  optional_groups: withHelp(listOf(text()).default([]), 'Groups to join only if they exist.'),
  remove_groups: withHelp(yes, 'Leave the local groups that are not named.'),
  home: someText,
  createhome: yes,
  shell: someText,
  unique: withHelp(yes, 'False allows a uid that another user has.'),
  system: no,
  // A line break in a password would let it set another account's password too.
  password: param('one line of text', true, (value) =>
    typeof value === 'string' && !value.includes('\n') ? value : undefined,
  ).optional(),
  hash_password: no,
  enforce_password: withHelp(yes, 'False sets the password only if the user has none yet.'),
  empty_password: no,
  password_lock: flag().optional(),
  nologinit: withHelp(no, 'Make no entry in lastlog and faillog.'),
  fullname: gecosField.optional(),
  roomnumber: gecosField.optional(),
  workphone: gecosField.optional(),
  homephone: gecosField.optional(),
  other: someText,
  date: withHelp(someNumber, 'The last change of the password, in days since 1970.'),
  mindays: someNumber,
  maxdays: someNumber,
  warndays: someNumber,
  inactdays: withHelp(someNumber, 'For how many days an expired password can still be changed.'),
  expire: withHelp(someNumber, "The account's end, in days since 1970. -1 is never."),
}

type UserArguments = Arguments<typeof params>

/** One thing about an account that is not as it should be. */
interface Fix {
  key: string
  old: Plain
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

async function accountFixes(user: User, args: UserArguments, context: StateContext) {
  const { session } = context
  const fixes: Fix[] = []
  const fix = (key: string, old: Plain, shown: Plain, ...options: string[]) =>
    fixes.push({ key, old, shown, apply: () => changeAccount(['usermod', ...options], user.name, session.host) })
  const namesake = args.usergroup ? await findGroup(user.name, session.host) : undefined
  const gid = args.gid ?? namesake?.name
  const primary = gid === undefined || gid === String(user.gid) ? user.gid : (await findGroup(gid, session.host))?.gid
  if (args.uid !== undefined && args.uid !== user.uid)
    fix('uid', user.uid, args.uid, '-u', String(args.uid), ...(args.unique ? [] : ['-o']))
  if (gid !== undefined && primary !== user.gid) fix('gid', user.gid, gid, '-g', gid)
  const risky = fixes.find(({ key }) => !(key === 'uid' ? args.allow_uid_change : args.allow_gid_change))?.key
  if (risky)
    throw new MusterError(
      'failed',
      `Changing the ${risky} of ${user.name} leaves their files behind. Allow it with allow_${risky}_change: True.`,
    )

  if (args.home !== undefined && args.home.replace(/(?<=.)\/$/, '') !== user.home.replace(/(?<=.)\/$/, ''))
    fix('home', user.home, args.home, '-d', args.home)
  if (args.shell !== undefined && args.shell !== user.shell) fix('shell', user.shell, args.shell, '-s', args.shell)
  const fields = user.gecos.split(',')
  const gecos = GECOS.map(
    (key, index) => args[key] ?? (key === 'other' ? fields.slice(index).join() : fields[index]) ?? '',
  )
  const trimmed = (text: string) => text.replace(/,+$/, '')
  if (trimmed(gecos.join()) !== trimmed(user.gecos))
    fix('gecos', user.gecos, trimmed(gecos.join()), '-c', trimmed(gecos.join()))

  const groups = await planGroups(user, primary, args, context)
  return { fixes: groups.fix ? [...fixes, groups.fix] : fixes, staying: groups.staying }
}

/** Hashes with the method and the salt of the `stored` hash where it can, so that the same password is no change. */
async function hashOf(password: string, stored: string, host: FunctionContext): Promise<string> {
  if (Buffer.byteLength(password) > 256) throw new MusterError('usage', 'hash_password takes at most 256 bytes.')
  const [, method = '6', salt] = /^\$([156])\$((?:rounds=\d+\$)?[^$]+)\$/.exec(stored) ?? []
  const argv = ['openssl', 'passwd', `-${method}`, ...(salt ? ['-salt', salt] : []), '-stdin']
  return (await runTool(argv, host, { stdin: `${password}\n` })).trim()
}

const REDACTED = 'XXX-REDACTED-XXX'

const unlocked = (hash: string) => hash.replace(/^!+/, '')

async function passwordFixes(args: UserArguments, hash: string, isNew: boolean, host: FunctionContext): Promise<Fix[]> {
  const { name, password_lock } = args
  // useradd leaves a lone ! where there is no password yet.
  const given = args.empty_password ? '' : isNew || args.enforce_password || hash === '!' ? args.password : undefined
  const password = given && args.hash_password ? await hashOf(given, unlocked(hash), host) : (given ?? hash)
  const wanted =
    password_lock === false
      ? unlocked(password)
      : password_lock && !password.startsWith('!')
        ? `!${password}`
        : password
  if (wanted === hash) return []
  if (wanted === '' && !args.empty_password)
    throw new MusterError(
      'failed',
      `${name} has no password, so unlocking would let anyone in. Give one, or empty_password: True.`,
    )
  // chpasswd would also renew the password's age.
  if (password_lock !== undefined && (wanted === `!${hash}` || (wanted !== '' && hash === `!${wanted}`)))
    return [
      {
        key: 'password_lock',
        old: !password_lock,
        shown: password_lock,
        apply: () => changeAccount(['usermod', password_lock ? '-L' : '-U'], name, host),
      },
    ]
  const apply = () => oneAtATime('accounts', () => runTool(['chpasswd', '-e'], host, { stdin: `${name}:${wanted}\n` }))
  return [{ key: 'password', old: REDACTED, shown: REDACTED, apply }]
}

async function shadowFixes(args: UserArguments, isNew: boolean, { session: { host } }: StateContext): Promise<Fix[]> {
  const asked = [args.password, args.password_lock, ...AGEING.map(([key]) => args[key])]
  if (!args.empty_password && asked.every((each) => each === undefined)) return []
  const row = (await readLines('/etc/shadow')).find((line) => line.startsWith(`${args.name}:`))
  if (!row)
    throw new MusterError(
      'failed',
      `${args.name} is not in /etc/shadow, so their password and its ageing cannot be set here.`,
    )
  const [, hash = '', ...days] = row.split(':')
  const fixes = AGEING.flatMap(([key, option], index): Fix[] => {
    const [old, shown] = [Number(days[index] || -1), args[key]]
    const apply = () => changeAccount(['chage', option, String(shown)], args.name, host)
    return shown === undefined || shown === old ? [] : [{ key, old, shown, apply }]
  })
  return [...(await passwordFixes(args, hash, isNew, host)), ...fixes]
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
  return [{ key: 'home', old: home === old ? null : old, shown: home, apply }]
}

async function add(args: UserArguments, context: StateContext): Promise<void> {
  const { name, uid, gid, home, shell, unique, system, createhome, usergroup, nologinit } = args
  // Check the groups first, so that a missing one fails the state before there is half an account.
  await wantedGroups(args, context)
  await context.session.call('user.add', [name], {
    uid,
    gid,
    home,
    shell,
    unique,
    system,
    createhome,
    usergroup,
    nologinit,
  })
  const user = await requireUser(name, context.session.host)
  const { fixes } = await accountFixes(user, args, context)
  for (const fix of [...(await shadowFixes(args, true, context)), ...fixes]) await fix.apply()
}

/** Drops the blanks that templates write for a missing pillar value. As in Salt, they neither unlock nor expire. */
function withoutBlanks(args: UserArguments): UserArguments {
  const { password, home, shell, gid, expire } = args
  return {
    ...args,
    password: password || undefined,
    home: home || undefined,
    shell: shell || undefined,
    gid: gid || undefined,
    expire: expire || undefined,
  }
}

function planFixes(name: string, fixes: Fix[]): Plan {
  if (fixes.length === 0) return unchanged(`User ${name} is up to date`)
  const old = Object.fromEntries(fixes.map(({ key, old }) => [key, old]))
  const changes = Object.fromEntries(fixes.map(({ key, shown }) => [key, shown]))
  return change({ resource: 'user', name, old, new: changes }, [`User ${name}`, 'updated'], changes, async () => {
    for (const fix of fixes) await fix.apply()
  })
}

export const present = declareState({
  name: 'user.present',
  help: 'Add a user, or bring one up to date. password is a hash, or with hash_password the text to hash.',
  params,
  unsupported: 'loginclass gid_from_name local persist_home win_homedrive win_profile win_logonscript win_description',
  async plan(given, context) {
    const args = withoutBlanks(given)
    if (!args.hash_password && args.password?.includes(':'))
      throw new MusterError(
        'usage',
        'password must be a hash, which has no colon. For plain text add hash_password: True.',
      )
    const { name } = args
    const user = await userNamed(name, context)
    if (!user) {
      const wanted = { uid: args.uid, gid: args.gid, home: args.home, shell: args.shell, groups: args.groups }
      const difference = { resource: 'user', name, old: null, new: wanted }
      return change(difference, [`User ${name}`, 'added'], { name }, () => add(args, context))
    }
    const { staying, ...account } = await accountFixes(user, args, context)
    const fixes = [...account.fixes, ...(await shadowFixes(args, false, context)), ...homeFixes(user, args, context)]
    if (staying.length > 0) context.note(`A directory keeps them in: ${staying.join(', ')}`)
    return planFixes(name, fixes)
  },
})

export const absent = declareState({
  name: 'user.absent',
  help: 'Remove a user, and with purge their home.',
  params: { name: text(), purge: no, force: no },
  unsupported: 'local',
  async plan({ name, purge, force }, context) {
    const user = await userNamed(name, context)
    if (!user) return unchanged(`User ${name} is absent`)
    const { uid, gid, gecos, home, shell } = user
    const difference = { resource: 'user', name, old: { uid, gid, gecos, home, shell }, new: null }
    return change(difference, [`User ${name}`, 'removed'], { [name]: 'removed' }, () =>
      context.session.call('user.delete', [name], { remove: purge, force }),
    )
  },
})
