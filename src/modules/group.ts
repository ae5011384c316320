import { flag, integer, listOf, text } from '../functions/params.ts'
import { allGroups, changeAccount, findGroupByName, requireGroup } from '../os/accounts.ts'
import { optionsOf } from '../os/processes/program.ts'
import { declare } from './context.ts'

const name = text()

export const info = declare({
  name: 'group.info',
  help: 'Describe a group, or return an empty dict.',
  params: { name },
  run: async ({ name }, context) => ({ ...(await findGroupByName(name, context)) }),
})

export const getent = declare({
  name: 'group.getent',
  help: 'Describe every group that the host can list.',
  params: {},
  run: async (_, context) => (await allGroups(context)).map((group) => ({ ...group })),
})

export const add = declare({
  name: 'group.add',
  help: 'Add a group.',
  params: { name, gid: integer().optional(), system: flag().default(false), non_unique: flag().default(false) },
  run: ({ name, gid, system, non_unique }, context) =>
    changeAccount(['groupadd', ...optionsOf({ '-g': gid, '-r': system, '-o': non_unique })], name, context),
})

export const delete_ = declare({
  name: 'group.delete',
  help: 'Delete a group.',
  params: { name },
  run: ({ name }, context) => changeAccount(['groupdel'], name, context),
})

export const chgid = declare({
  name: 'group.chgid',
  help: "Change a group's gid.",
  params: { name, gid: integer(), non_unique: flag().default(false) },
  run: ({ name, gid, non_unique }, context) =>
    changeAccount(['groupmod', ...optionsOf({ '-g': gid, '-o': non_unique })], name, context),
})

export const adduser = declare({
  name: 'group.adduser',
  help: 'Add a user to a group.',
  params: { name, username: text() },
  run: ({ name, username }, context) => changeAccount(['gpasswd', '--add', username], name, context),
})

export const deluser = declare({
  name: 'group.deluser',
  help: 'Take a user out of a group.',
  params: { name, username: text() },
  async run({ name, username }, context) {
    const isMember = (await requireGroup(name, context)).members.includes(username)
    return !isMember || changeAccount(['gpasswd', '--delete', username], name, context)
  },
})

export const members = declare({
  name: 'group.members',
  help: "Set a group's members.",
  params: { name, members_list: listOf(text()) },
  run: ({ name, members_list }, context) =>
    changeAccount(['gpasswd', '--members', members_list.join(',')], name, context),
})
