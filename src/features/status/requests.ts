import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { ownId } from '../../net/agent-context.ts'
import { Denied, type Permissions } from '../../protocol/control/caller.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import { always, defineRpc } from '../rpc.ts'
import { ownDiagnosis, ownStatus } from './own-status.ts'
import { Diagnosis, type NodeView, StatusView } from './protocol.ts'

export const status = defineRpc({
  request: tagged('status', {}),
  replies: [tagged('status', { status: StatusView })],
  allow: { owner: always, user: always },
  async *master(_, { node, master, caller: { permissions } }) {
    const { withFleet } = await import('./fleet-status.ts')
    const status = await withFleet(ownStatus(node), master)
    if (permissions.seesFleet) return yield { type: 'status', status }
    const tree = status.tree.map((top) => narrowed(top, permissions))
    yield { type: 'status', status: { ...status, tree, returners: [], warnings: [] } }
  },
  *host(_, { node }) {
    yield { type: 'status', status: ownStatus(node) }
  },
})

/** A null id means this host. */
export const why = defineRpc({
  request: tagged('why', { id: v.nullable(v.string()) }),
  replies: [Diagnosis],
  allow: {
    owner: always,
    user({ id }, { name, permissions }) {
      if (!permissions.seesFleet && (id === null || permissions.visible([id]).length === 0))
        throw new Denied(`${name} may not see ${id ?? 'this master'}: no rule covers that host.`)
    },
  },
  async *master({ id }, { node, master, caller: { permissions } }) {
    const { diagnose } = await import('./diagnosis.ts')
    const found = id === null || id === ownId(node) ? ownDiagnosis(node) : await diagnose(master, id, permissions)
    yield { ...found, lines: found.lines.filter(({ label }) => label !== 'job' || permissions.seesAllJobs) }
  },
  *host({ id }, { node }) {
    if (id !== null && id !== ownId(node))
      throw new MusterError(
        'unavailable',
        `only a master knows about other hosts. For this one, ${ownId(node)}: muster why`,
      )
    yield ownDiagnosis(node)
  },
})

/** The node's tree without the hosts that the caller may not see. */
function narrowed(node: NodeView, permissions: Permissions): NodeView {
  const shown = new Set(permissions.visible(node.minionsDown.map(({ id }) => id)))
  return {
    ...node,
    minionsDown: node.minionsDown.filter(({ id }) => shown.has(id)),
    children: node.children.map((child) => narrowed(child, permissions)),
  }
}
