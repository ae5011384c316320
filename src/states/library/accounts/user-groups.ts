// A user's supplementary groups. Each is looked up by name, since a directory service's groups cannot be listed.
import { MusterError } from '../../../base/errors.ts'
import { changeAccount, findGroup, type Group, groupsOf, localGroups, type User } from '../../../os/accounts.ts'
import type { StateContext } from '../../declare.ts'

interface Wanted {
  groups: string[] | undefined
  optional_groups: string[]
  remove_groups: boolean
}

/** Gives the groups that exist. An earlier state may add those that are `missing`. */
export async function wantedGroups({ groups = [], optional_groups }: Wanted, context: StateContext) {
  const found: Group[] = []
  const missing: string[] = []
  for (const name of [...groups, ...optional_groups]) {
    const group = await findGroup(name, context.session.host)
    if (group) found.push(group)
    else if (groups.includes(name)) missing.push(name)
  }
  if (missing[0]) context.assume(new MusterError('failed', `Group ${missing[0]} does not exist on this host.`))
  return { found, missing }
}

/** `primary` is the gid that the user is to have. `staying` are the groups that the state omits, and cannot take away. */
export async function planGroups(user: User, primary: number | undefined, wanted: Wanted, context: StateContext) {
  const { host } = context.session
  const { found, missing } = await wantedGroups(wanted, context)
  if (!wanted.groups && found.length === 0) return { staying: [] }
  const supplementary = async () => (await groupsOf(user, host)).filter(({ gid }) => gid !== user.gid)
  const lacking = (had: Group[]) =>
    found
      .filter(
        ({ name, gid, members }) =>
          gid !== primary && !members.includes(user.name) && !had.some((group) => group.name === name),
      )
      .map(({ name }) => name)
  const isUnwanted = ({ name, gid }: Group) =>
    wanted.remove_groups && gid !== primary && name !== user.name && !found.some((group) => group.name === name)

  const had = await supplementary()
  const local = (await localGroups()).filter(({ members }) => members.includes(user.name))
  const staying = had
    .filter((group) => isUnwanted(group) && !local.some(({ name }) => name === group.name))
    .map(({ name }) => name)
  const added = [...lacking(had), ...missing]
  if (added.length === 0 && !local.some(isUnwanted)) return { staying }

  const groups = [...new Set([...local.filter((group) => !isUnwanted(group)).map(({ name }) => name), ...added])]
  async function apply() {
    await changeAccount(['usermod', '-G', groups.join()], user.name, host)
    // usermod accepts a group of a directory service and changes nothing, so check the result.
    for (const name of lacking(await supplementary()))
      if (!(await findGroup(name, host))?.members.includes(user.name))
        throw new MusterError('failed', `Group ${name} is not in /etc/group. Add ${user.name} to it in its directory.`)
  }
  return { staying, fix: { key: 'groups', old: local.map(({ name }) => name), shown: groups, apply } }
}
