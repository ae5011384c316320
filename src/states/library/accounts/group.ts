import { MusterError } from '../../../base/errors.ts'
import { flag, integer, listOf, text, withHelp } from '../../../functions/params.ts'
import type { FunctionContext } from '../../../modules/context.ts'
import { changeAccount, findUser, type Group, groupsOf, localGroups } from '../../../os/accounts.ts'
import { declareState } from '../../declare.ts'
import { change, unchanged } from '../../plan.ts'
import { groupNamed } from './by-name.ts'

const users = listOf(text())

/** A directory service may hide a group's members, so each of the `named` users is then asked about. */
async function membersOf(group: Group, named: string[], host: FunctionContext): Promise<string[]> {
  if ((await localGroups()).some(({ name }) => name === group.name)) return group.members
  const members = new Set(group.members)
  for (const name of named) {
    const user = await findUser(name, host)
    if (!user || !(await groupsOf(user, host)).some(({ gid }) => gid === group.gid)) continue
    members.delete(user.name)
    members.add(name)
  }
  return [...members]
}

export const present = declareState({
  name: 'group.present',
  help: 'Add a group. members sets who is in it; addusers and delusers change only those named.',
  params: {
    name: text(),
    gid: integer().optional(),
    system: flag().default(false),
    non_unique: withHelp(flag().default(false), 'Allow a gid that another group has.'),
    members: users.optional(),
    addusers: users.default([]),
    delusers: users.default([]),
  },
  unsupported: 'local',
  async plan({ name, gid, system, non_unique, ...args }, context) {
    const { session } = context
    const both = args.addusers.find((user) => args.delusers.includes(user))
    if (both) throw new MusterError('usage', `${both} is in both addusers and delusers.`)
    const old = await groupNamed(name, context)
    const had = old
      ? await membersOf(old, [...(args.members ?? []), ...args.addusers, ...args.delusers], session.host)
      : []
    const members = [...new Set([...(args.members ?? had), ...args.addusers])].filter(
      (user) => !args.delusers.includes(user),
    )
    const changes = {
      ...(!old && { name }),
      ...(gid !== undefined && gid !== old?.gid && { gid }),
      ...(members.toSorted().join() !== had.toSorted().join() && { members }),
    }
    if (Object.keys(changes).length === 0) return unchanged(`Group ${name} is up to date`)
    const difference = {
      resource: 'group',
      name,
      old: old && { gid: old.gid, members: had },
      new: { gid: gid ?? old?.gid, members },
    }
    return change(difference, [`Group ${name}`, old ? 'updated' : 'added'], changes, async () => {
      if (!old) await session.call('group.add', [name], { gid, system, non_unique })
      else if ('gid' in changes) await session.call('group.chgid', [name, gid], { non_unique })
      // One by one, since gpasswd refuses a whole list for one member that it cannot look up.
      for (const user of members) if (!had.includes(user)) await session.call('group.adduser', [name, user])
      for (const user of had)
        if (!members.includes(user)) await changeAccount(['gpasswd', '--delete', user], name, session.host)
    })
  },
})

export const absent = declareState({
  name: 'group.absent',
  help: 'Remove a group.',
  params: { name: text() },
  unsupported: 'local',
  async plan({ name }, context) {
    const old = await groupNamed(name, context)
    if (!old) return unchanged(`Group ${name} is absent`)
    const difference = { resource: 'group', name, old: { gid: old.gid, members: old.members }, new: null }
    return change(difference, [`Group ${name}`, 'removed'], { [name]: '' }, () =>
      context.session.call('group.delete', [name]),
    )
  },
})
