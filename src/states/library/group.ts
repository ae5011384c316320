import { flag, integer, listOf, text } from '../../core/params.ts'
import { findGroup } from '../../modules/host/accounts.ts'
import { change, declareState, unchanged } from '../declare.ts'

const users = listOf(text())

export const present = declareState({
  name: 'group.present',
  help: 'Add a group. members sets who is in it; addusers and delusers change only those named.',
  params: {
    name: text(),
    gid: integer().optional(),
    system: flag().default(false),
    non_unique: flag().default(false),
    members: users.optional(),
    addusers: users.default([]),
    delusers: users.default([]),
  },
  async run({ name, gid, system, non_unique, ...args }, context) {
    const { session } = context
    const old = await findGroup(name, session.host)
    const had = old?.members ?? []
    const members = [...new Set([...(args.members ?? had), ...args.addusers])].filter(
      (user) => !args.delusers.includes(user),
    )
    const changes = {
      ...(!old && { name }),
      ...(gid !== undefined && gid !== old?.gid && { gid }),
      ...(members.toSorted().join() !== had.toSorted().join() && { members }),
    }
    if (Object.keys(changes).length === 0) return unchanged(`Group ${name} is up to date`)
    return change(context, [`Group ${name}`, old ? 'updated' : 'added'], changes, async () => {
      if (!old) await session.call('group.add', [name], { gid, system, non_unique })
      else if ('gid' in changes) await session.call('group.chgid', [name, gid])
      if ('members' in changes) await session.call('group.members', [name, members])
    })
  },
})

export const absent = declareState({
  name: 'group.absent',
  help: 'Remove a group.',
  params: { name: text() },
  async run({ name }, context) {
    if (!(await findGroup(name, context.session.host))) return unchanged(`Group ${name} is absent`)
    return change(context, [`Group ${name}`, 'removed'], { [name]: '' }, () =>
      context.session.call('group.delete', [name]),
    )
  },
})
