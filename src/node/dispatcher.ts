import * as v from 'valibot'
import { MusterError } from '../base/errors.ts'
import type { Catalog } from '../features/catalog.ts'
import type { NodeContext } from '../features/context.ts'
import type { Rpc } from '../features/rpc.ts'
import { needsMaster } from '../features/rpc.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { AcceptedRequest } from '../net/rpc/server.ts'
import type { AskingMinion, Caller, LimitedUser } from '../protocol/control/caller.ts'
import { Denied, minionCaller, ownersOnly } from '../protocol/control/caller.ts'
import type { Tagged } from '../protocol/control/rpc.ts'
import { checkRequest } from '../protocol/control/rpc.ts'

export interface Requests {
  catalog: Pick<Catalog, 'requests'>
  /** The requests that are loaded, by type. A master has them all from its start. */
  requests: Map<string, Rpc>
}

/** The one way by which a request reaches its handler: past its schema, and past the rule for its caller. */
export class Dispatcher {
  /** How many callers wait for a result. */
  awaiting = 0
  readonly #node: () => NodeContext
  readonly #declared: Requests

  constructor(node: () => NodeContext, declared: Requests) {
    this.#node = node
    this.#declared = declared
  }

  serve<Reply extends Tagged>(asked: Tagged, signal: AbortSignal, caller: Caller): AsyncIterable<Reply>
  async *serve(asked: Tagged, signal: AbortSignal, caller: Caller): AsyncIterable<Tagged> {
    const rpc = this.#declared.requests.get(asked.type) ?? (await this.#load(asked.type))
    const request = checkRequest(rpc.request, asked)
    const node = this.#node()
    const { master } = node
    const awaits = caller.kind === 'owner' && rpc.awaitsResult?.(request) ? 1 : 0
    this.awaiting += awaits
    try {
      if (caller.kind === 'user') await allowUser(rpc, request, caller)
      else allowHost(rpc, request, caller, master)
      if (master && rpc.master) yield* rpc.master(request, { node, master, caller, signal })
      else if (rpc.host) yield* rpc.host(request, { node, caller, signal })
      else throw needsMaster(node)
    } catch (error) {
      if (error instanceof Denied && !error.isRecorded && caller.kind === 'user' && rpc.refusal)
        master?.hooks.audit({ ...rpc.refusal(request), user: caller.name, detail: error.message, refused: true })
      throw error
    } finally {
      this.awaiting -= awaits
    }
  }

  /** On a master. Undefined for a request that it cannot read, which the minion then takes to another. */
  understand(asked: Tagged, minion: AskingMinion): AcceptedRequest | undefined {
    const rpc = this.#declared.requests.get(asked.type)
    if (!rpc || !v.is(rpc.request, asked)) return undefined
    return {
      repeatable: rpc.isRepeatable?.(asked) ?? false,
      replies: (signal) => this.serve(asked, signal, minionCaller(minion)),
    }
  }

  async #load(type: string): Promise<Rpc> {
    const { catalog, requests } = this.#declared
    const rpc = await catalog.requests.get(type)?.()
    if (!rpc)
      throw new MusterError(
        'usage',
        "the agent cannot take the request's type. If muster was upgraded, restart the agent.",
      )
    requests.set(type, rpc)
    return rpc
  }
}

async function allowUser({ allow }: Rpc, request: Tagged, user: LimitedUser): Promise<void> {
  user.permissions.requireAny()
  if (!allow.user) throw ownersOnly(user)
  await allow.user(request, user)
}

function allowHost({ allow }: Rpc, request: Tagged, { minion }: Caller, master: MasterContext | undefined): void {
  if (!minion && allow.owner) allow.owner()
  else if (minion && allow.minion && master) allow.minion(request, minion, master)
  else throw new Denied(minion ? 'that needs a master' : 'only a minion may ask that')
}
