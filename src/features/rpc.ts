import type * as v from 'valibot'
import { MusterError } from '../base/errors.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { Act } from '../protocol/audit.ts'
import type { AskingMinion, Caller, LimitedUser } from '../protocol/control/caller.ts'
import type { Tagged } from '../protocol/control/rpc.ts'
import type { NodeContext } from './context.ts'

/** What a request's handler is given. */
export interface Serving {
  node: NodeContext
  caller: Caller
  signal: AbortSignal
}

export type MasterServing = Serving & { master: MasterContext }

type Replies<Reply> = AsyncIterable<Reply> | Iterable<Reply>

/** Who may make a request. A kind of caller that has no rule is denied. A rule denies by throwing. */
interface Rules<Request> {
  owner?(): void
  user?(request: Request, user: LimitedUser): Promise<void> | void
  minion?(request: Request, minion: AskingMinion, master: MasterContext): void
}

interface Handlers<Request, Reply> {
  /** Serves the request on a master. */
  master(request: Request, serving: MasterServing): Replies<Reply>
  /** Serves the request on any other host, and on a master too if there is no `master` handler. */
  host(request: Request, serving: Serving): Replies<Reply>
}

/** One kind of request. It needs at least one handler. */
type Declaration<Request, Reply> = {
  allow: Rules<Request>
  /** The audit record for a denied user. Only for requests that act, since a page may poll what it may not see. */
  refusal?(request: Request): Pick<Act, 'action' | 'target' | 'jid'>
  /** Whether serving the request twice does no harm. A minion then gets its answer in one piece. */
  isRepeatable?(request: Request): boolean
  /** Whether the caller waits for a result, which a restart of the agent must not cut short. */
  awaitsResult?(request: Request): boolean
} & Partial<Handlers<Request, Reply>> &
  (Pick<Handlers<Request, Reply>, 'master'> | Pick<Handlers<Request, Reply>, 'host'>)

type Kind = v.GenericSchema<unknown, Tagged>

export type Rpc<Request extends Kind = Kind, Reply extends Kind = Kind> = {
  request: Request
  replies: Reply[]
} & Declaration<v.InferOutput<Request>, v.InferOutput<Reply>>

export function defineRpc<Request extends Kind, Reply extends Kind>(rpc: Rpc<Request, Reply>): Rpc<Request, Reply> {
  return rpc
}

/** The rule that allows every caller of a kind. */
export function always(): void {}

export function needsMaster({ settings }: Pick<NodeContext, 'settings'>, advice = ''): MusterError {
  return new MusterError(
    'unavailable',
    `this command needs a master, and this host is a ${settings.roles.join(' and ')}${advice}`,
  )
}

/** The rule that allows a user who may see the request's job. */
export function seesJob({ jid }: { jid: string }, { permissions }: LimitedUser): Promise<void> {
  return permissions.requireJob(jid)
}
