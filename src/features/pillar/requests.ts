import { OwnPillarRequest, PillarReply } from '../../protocol/control/fleet-requests.ts'
import { always, defineRpc } from '../rpc.ts'
export const ownPillar = defineRpc({
  request: OwnPillarRequest,
  replies: [PillarReply],
  allow: { owner: always, minion: always },
  async *master(request, { master, caller: { minion }, signal }) {
    const { servePillar } = await import('./serve.ts')
    yield await servePillar(master, minion ? minion.grant : master.membership.self, request, signal)
  },
})
