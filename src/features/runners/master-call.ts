// Runs a runner or a wheel function under a jid, between its `new` and `ret` events.

import { messageOf } from '../../base/errors.ts'
import { bindCall } from '../../functions/bind.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { refuseMasks } from '../../jobs/master/masked-jobs.ts'
import { ALL_PERMISSIONS, type Permissions } from '../../protocol/control/caller.ts'
import type { Call } from '../../protocol/job.ts'
import type { Write } from '../../store/disk.ts'
import { type Dict, toDict, toValue, type Value } from '../../value/value.ts'
import { Catalog } from '../catalog.ts'
import { argumentsOf, Events, formatStamp } from '../events/index.ts'
import type { RunnerContext } from '../runner.ts'
import { CallSecrets } from './call-secrets.ts'
import { RunningCalls } from './master.ts'

export interface MasterCall extends Partial<Pick<RunnerContext, 'depth' | 'notice' | 'print'>> {
  permissions: Permissions
  client: 'runner' | 'wheel'
  call: Call
  /** The caller's name. Whoever calls `startCall` must have checked that this user may make the call. */
  user: string
  /** The minion or the address that the call came from, for the audit trail. */
  from?: string | null
  signal: AbortSignal
  /** Synced with the `new` event. If that fails, the function is not run. */
  also?: Write[]
}

export interface MasterResult {
  /** The function's return, or its error's message. */
  value: Value
  success: boolean
  /** What the function threw, if it did. */
  error: unknown
  /** The data of the `ret` event, with the return unmasked. */
  data: Dict
  /** The secrets that are masked in the event. */
  secrets: string[]
}

export interface StartedCall {
  jid: string
  /** `salt/run/JID` or `salt/wheel/JID` */
  tag: string
  /** Never rejects. */
  result: Promise<MasterResult>
}

/** Resolves once the call has begun. An unknown function and wrong arguments are thrown, and fire no event. */
export async function startCall(master: MasterContext, request: MasterCall): Promise<StartedCall> {
  const {
    client,
    call,
    user,
    signal,
    depth = 0,
    notice = () => {},
    print = async () => {},
    permissions,
    also,
  } = request
  const { issuer, settings, clock } = master
  const events = master.parts.get(Events)
  const { running } = master.parts.get(RunningCalls)
  const from = request.from ?? null
  const stepPermissions = permissions.namesRunner(call.fun) ? ALL_PERMISSIONS : permissions
  const declaration = await master.parts.get(Catalog)[client].find(call.fun)
  const args = bindCall(declaration, call)
  // Masked arguments are refused, except by `event.send`: an event is only a report, and may hold a mask.
  if (call.fun !== 'event.send') refuseMasks([call])
  const jid = issuer.nextJid()
  master.hooks.audit({ user, action: `${client}.run`, jid, from, detail: call.fun })
  const tag = `salt/${client === 'runner' ? 'run' : 'wheel'}/${jid}`
  const hidden = new CallSecrets(call, settings)
  const { secrets } = hidden
  const about = { fun: `${client}.${call.fun}`, jid, user, fun_args: argumentsOf(hidden.shown, false) }
  const head = client === 'wheel' ? { ...about, tag } : about
  if (also) await events.publish(`${tag}/new`, head, { jid, depth }, also)
  else await events.announce(`${tag}/new`, head, { jid, depth })

  const finish = (value: Value, success: boolean, error?: unknown): MasterResult => {
    running.delete(jid)
    const data = toDict({ ...head, _stamp: formatStamp(clock.wall()), return: value, success })
    const shown = new Map(data).set('return', hidden.masked(value, error !== undefined))
    void events.announce(`${tag}/ret`, shown, { jid, depth })
    return { value, success, error, data, secrets }
  }
  const wheel: RunnerContext['wheel'] = async (call) => {
    stepPermissions.admitCall('wheel', call)
    const started = await startCall(master, { client: 'wheel', call, user, from, depth, permissions, notice, signal })
    return { jid: started.jid, ...(await started.result) }
  }
  const run = async (): Promise<MasterResult> => {
    let success = true
    const fail = (): void => {
      success = false
    }
    const value = toValue(
      await declaration.run(args, {
        master,
        signal,
        jid,
        user,
        from,
        depth,
        notice,
        print,
        fail,
        permissions,
        stepPermissions,
        wheel,
        secrets,
      }),
    )
    return finish(value, success)
  }
  running.set(jid, call.fun)
  return { jid, tag, result: run().catch((error) => finish(messageOf(error), false, error)) }
}
