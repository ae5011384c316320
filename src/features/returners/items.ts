// Stored jobs and results, as Salt's returners get them.
import { MusterError } from '../../base/errors.ts'
import { jobBytes } from '../../jobs/master/job-store.ts'
import { targetView } from '../../jobs/requests/views.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Job, Row } from '../../protocol/history.ts'
import { formatStamp, newData, returnData } from '../events/index.ts'
import { withoutContent } from './reduce.ts'
import type { Item } from './sink.ts'

type Services = Pick<AgentContext, 'bulk'>

export function jobItem(job: Job): Item {
  const { jid, submittedAtMs: atMs, returners = [] } = job
  const data = newData(job, []).set('cmd', 'publish').set('ret', returners.join())
  for (const key of ['minions', 'missing']) data.delete(key)
  return { kind: 'job', id: jid, jid, atMs, data, bytes: jobBytes(job) }
}

interface Terms {
  atMs: number
  /** A larger return is not read. */
  maxBytes: number
  /** Whether a large return that no master in reach has is still worth waiting for. */
  mayWait: boolean
}

/** Null if the row's large return is not here yet, and is still worth waiting for. */
export async function resultItem(
  host: Services,
  job: Job,
  row: Row,
  { atMs, maxBytes, mayWait }: Terms,
): Promise<Item | null> {
  const { jid, calls } = job
  const view = targetView(job, row, null)
  const itemWith = (value: Uint8Array | null): Item => ({
    kind: 'result',
    id: `${jid}/${row.id}`,
    jid,
    minion: row.id,
    fun: calls.map(({ fun }) => fun).join(),
    atMs,
    data: returnData(job, { ...view, value }).set('_stamp', formatStamp(atMs)),
    bytes: jobBytes(job) + (view.spooled?.size ?? value?.length ?? 0),
  })
  // A return that is too large is not read here. `deliver` stores its item in a reduced form.
  if (!view.spooled || view.spooled.size > maxBytes) return itemWith(view.value)
  const large = await readLarge(host, jid, row.id)
  if (large) return itemWith(large)
  return mayWait ? null : withoutContent(itemWith(null), 'it is large, and no master in reach has it')
}

async function readLarge({ bulk }: Services, jid: string, id: string): Promise<Uint8Array | null> {
  if (!bulk) return null
  const chunks: Uint8Array[] = []
  try {
    for await (const reply of bulk.serve({ type: 'result', jid, id }, null, new AbortController().signal))
      if (reply.type === 'bytes') chunks.push(reply.bytes)
    return Buffer.concat(chunks)
  } catch (error) {
    if (error instanceof MusterError) return null
    throw error
  }
}
