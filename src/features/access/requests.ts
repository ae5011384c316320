import { tagged, UserField } from '../../protocol/control/rpc.ts'
import { always, defineRpc } from '../rpc.ts'
import { UserDirectory } from './master.ts'
import { USER_REPLIES, UserRequest } from './protocol.ts'
export const users = defineRpc({
  request: tagged('users', { request: UserRequest, user: UserField }),
  replies: USER_REPLIES,
  allow: { owner: always },
  async *master({ request, user }, { master }) {
    const { admin } = await master.parts.get(UserDirectory).users()
    yield await admin.serve(request, user)
  },
})
