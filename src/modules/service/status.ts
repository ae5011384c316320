// What any init system can say of a service, and what follows from it.
import { MusterError } from '../../base/errors.ts'

export type Action = 'start' | 'stop' | 'restart' | 'reload' | 'force-reload'

/** `crashing`: the service has exited, and is waiting to be restarted. */
export type Phase = 'running' | 'starting' | 'crashing' | 'stopping' | 'stopped'

/**
 * `partly`: only some of the units that are enabled along with it are enabled. `on-demand` and `pulled-in` have no
 * switch: the first is started by whatever needs it, and the second by a target at boot.
 */
export type Boot = 'enabled' | 'disabled' | 'partly' | 'masked' | 'transient' | 'on-demand' | 'pulled-in'

export interface InitSystem {
  /** Every service, and whether it starts at boot. Null where that cannot be switched. */
  list(): Promise<Map<string, boolean | null>>
  exists(name: string): Promise<boolean>
  phase(name: string): Promise<Phase>
  boot(name: string): Promise<Boot>
  /** Throws unless the change took effect. */
  setEnabled(name: string, enabled: boolean): Promise<unknown>
  /** Makes the init system read the service's definition again, if that has changed. */
  refresh(name: string): Promise<void>
  /** The command line that performs an action. */
  command(action: Action, name: string, noBlock: boolean): string[]
  /** Whether the agent runs as this service. */
  isOwn(name: string): Promise<boolean>
}

export const isUp = (phase: Phase) => phase === 'running' || phase === 'starting'

export const countsAsEnabled = (boot: Boot) => boot !== 'disabled' && boot !== 'masked' && boot !== 'transient'

/** Whether enabling or disabling has anything to do. Throws if it could not give what is wanted. */
export function needsSwitch(name: string, boot: Boot, enable: boolean): boolean {
  const refuse = (why: string) => new MusterError('failed', `Service ${name} cannot be ${why}`)
  if (enable && boot === 'masked') throw refuse('enabled: it is masked. Unmask it first.')
  if (enable && boot === 'transient')
    throw refuse('enabled: it is transient, and has no unit file that outlasts a boot.')
  if (!enable && boot === 'pulled-in')
    throw refuse('disabled: it is static or generated, and a target starts it at boot. Mask it instead.')
  return boot === 'partly' || boot === (enable ? 'disabled' : 'enabled')
}
