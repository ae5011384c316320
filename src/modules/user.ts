import { flag, integer, listOf, text } from '../functions/params.ts'
import {
  allGroups,
  allUsers,
  changeAccount,
  findGroup,
  findUserByName,
  type Group,
  groupsOf,
  hasMember,
  requireGroup,
  requireUser,
  type User,
} from '../os/accounts.ts'
import { optionsOf } from '../os/processes/program.ts'
import { declare } from './context.ts'
import { gecosField } from './shared/gecos.ts'

const name = text()

const namesOf = (groups: Group[]) => groups.map((group) => group.name).sort()

function describe(user: User, groups: Group[]) {
  const { gecos, ...fields } = user
  const [fullname = '', roomnumber = '', workphone = '', homephone = '', ...other] = gecos.split(',')
  return {
    ...fields,
    groups: namesOf(groups),
    fullname,
    roomnumber,
    workphone,
    homephone,
    other: other.join(','),
  }
}

export const info = declare({
  name: 'user.info',
  help: 'Describe a user, or return an empty dict.',
  params: { name },
  async run({ name }, context) {
    const user = await findUserByName(name, context)
    return user ? describe(user, await groupsOf(user, context)) : {}
  },
})

export const getent = declare({
  name: 'user.getent',
  help: 'Describe every user that the host can list.',
  params: {},
  async run(_, context) {
    const groups = await allGroups(context)
    return (await allUsers(context)).map((user) =>
      describe(
        user,
        groups.filter((group) => hasMember(group, user)),
      ),
    )
  },
})

export const listUsers = declare({
  name: 'user.list_users',
  help: 'List the names of the users that the host can list.',
  params: {},
  run: async (_, context) => (await allUsers(context)).map((user) => user.name).sort(),
})

export const listGroups = declare({
  name: 'user.list_groups',
  help: "List a user's groups.",
  params: { name },
  run: async ({ name }, context) => namesOf(await groupsOf(await requireUser(name, context), context)),
})

export const primaryGroup = declare({
  name: 'user.primary_group',
  help: "Return the name of a user's primary group.",
  params: { name },
  run: async ({ name }, context) => (await requireGroup((await requireUser(name, context)).gid, context)).name,
})

export const add = declare({
  name: 'user.add',
  help: 'Add a user.',
  params: {
    name,
    uid: integer().optional(),
    gid: text().optional(),
    groups: listOf(text()).optional(),
    home: text().optional(),
    shell: text().optional(),
    unique: flag().default(true),
    system: flag().default(false),
    fullname: gecosField.default(''),
    roomnumber: gecosField.default(''),
    workphone: gecosField.default(''),
    homephone: gecosField.default(''),
    other: text().default(''),
    createhome: flag().default(true),
    usergroup: flag().optional(),
    nologinit: flag().default(false),
  },
  async run(args, context) {
    const gecos = [args.fullname, args.roomnumber, args.workphone, args.homephone, args.other]
      .join(',')
      .replace(/,+$/, '')
    // useradd refuses to make a user's own group where one of that name exists.
    const namesake = args.usergroup === false ? undefined : await findGroup(args.name, context)
    const gid = args.gid ?? namesake?.gid
    const options = optionsOf({
      '-u': args.uid,
      '-g': gid,
      '-U': args.usergroup === true && gid === undefined,
      '-N': args.usergroup === false,
      '-l': args.nologinit,
      '-G': args.groups?.join(','),
      '-d': args.home,
      '-s': args.shell,
      '-o': !args.unique,
      '-r': args.system,
      '-c': gecos,
      [args.createhome ? '-m' : '-M']: true,
    })
    return changeAccount(['useradd', ...options], args.name, context)
  },
})

export const delete_ = declare({
  name: 'user.delete',
  help: 'Delete a user, and with remove their home.',
  params: { name, remove: flag().default(false), force: flag().default(false) },
  run: ({ name, remove, force }, context) =>
    changeAccount(['userdel', ...optionsOf({ '-r': remove, '-f': force })], name, context),
})

export const chuid = declare({
  name: 'user.chuid',
  help: "Change a user's uid.",
  params: { name, uid: integer() },
  run: ({ name, uid }, context) => changeAccount(['usermod', '-u', String(uid)], name, context),
})

export const chgid = declare({
  name: 'user.chgid',
  help: "Change a user's primary group.",
  params: { name, gid: text() },
  run: ({ name, gid }, context) => changeAccount(['usermod', '-g', gid], name, context),
})

export const chshell = declare({
  name: 'user.chshell',
  help: "Change a user's shell.",
  params: { name, shell: text() },
  run: ({ name, shell }, context) => changeAccount(['usermod', '-s', shell], name, context),
})

export const chhome = declare({
  name: 'user.chhome',
  help: "Change a user's home, and with persist move its files.",
  params: { name, home: text(), persist: flag().default(false) },
  run: ({ name, home, persist }, context) =>
    changeAccount(['usermod', ...optionsOf({ '-d': home, '-m': persist })], name, context),
})

export const chgroups = declare({
  name: 'user.chgroups',
  help: "Set a user's supplementary groups, or with append add to them.",
  params: { name, groups: listOf(text()), append: flag().default(false) },
  run: ({ name, groups, append }, context) =>
    changeAccount(['usermod', ...optionsOf({ '-G': groups.join(','), '-a': append })], name, context),
})

export const chfullname = declare({
  name: 'user.chfullname',
  help: "Change a user's full name.",
  params: { name, fullname: gecosField },
  async run({ name, fullname }, context) {
    const [, ...others] = (await requireUser(name, context)).gecos.split(',')
    return changeAccount(['usermod', '-c', [fullname, ...others].join(',')], name, context)
  },
})

export const rename = declare({
  name: 'user.rename',
  help: "Change a user's name.",
  params: { name, new_name: text() },
  run: ({ name, new_name }, context) => changeAccount(['usermod', '-l', new_name], name, context),
})
