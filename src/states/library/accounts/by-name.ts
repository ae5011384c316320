// The name service reads a name of digits as an id, and would answer with another account.
import { MusterError } from '../../../base/errors.ts'
import { findGroup, findUser } from '../../../os/accounts.ts'
import type { StateContext } from '../../declare.ts'

function refuseId<T extends { name: string }>(kind: 'user' | 'group', name: string, found: T | undefined) {
  if (!found || found.name === name || !/^\s*[+-]?\d+$/.test(name)) return found
  throw new MusterError('usage', `${name} is the id of the ${kind} ${found.name}. Give a ${kind}'s name.`)
}

export const userNamed = async (name: string, { session }: StateContext) =>
  refuseId('user', name, await findUser(name, session.host))

export const groupNamed = async (name: string, { session }: StateContext) =>
  refuseId('group', name, await findGroup(name, session.host))
