// The functions of a simulated host. They do nothing but take time, and write in the ledger what really ran.
import type { Execution, Executor, JobContext } from '../../../src/functions/executor.ts'
import type { Ledger, Run } from './ledger.ts'
import type { Life } from './life.ts'
import type { Machine } from './machine.ts'
import { OUTPUT } from './secrecy.ts'
import type { Stage } from './stage.ts'

export const READ_ONLY = 'sim.read'
export const FUNCTIONS = [READ_ONLY, 'sim.short', 'sim.short', 'sim.long', 'sim.long', 'sim.flaky', 'sim.reboot']

/** No one can tell a failure from the effect of a stop that came before it. */
function failure({ signal }: JobContext): 'stopped' | 'failed' {
  return signal.aborted ? 'stopped' : 'failed'
}

export function createExecutor(stage: Stage, ledger: Ledger, machine: Machine, life: Life): Executor {
  const { dice } = stage

  const work = (run: Run, fun: string, context: JobContext): Promise<Execution> =>
    new Promise((resolve) => {
      const end = (how: 'ok' | 'failed' | 'stopped'): void => {
        if (!life.alive || run.end) return
        ledger.ended(run, how)
        resolve({ value: run.value, retcode: how === 'ok' ? 0 : 1, failure: how === 'ok' ? null : `it ${how}` })
      }
      const ms = fun === 'sim.long' ? dice.spanMs(200, 20_000) : fun === READ_ONLY ? 0 : dice.spanMs(1, 500)
      if (fun === 'sim.long') context.output(OUTPUT)
      life.after(ms, () => end(fun === 'sim.flaky' && dice.chance(0.5) ? failure(context) : 'ok'))
      context.signal.addEventListener('abort', () => life.after(dice.spanMs(1, 2000), () => end('stopped')))
    })

  const reboot = async (run: Run, context: JobContext): Promise<Execution> => {
    try {
      await context.announceAbsence(dice.spanMs(1000, 20_000), null)
    } catch {
      ledger.ended(run, failure(context))
      return { value: run.value, retcode: 1, failure: 'it cannot announce its reboot' }
    }
    stage.tally.count('reboot in a job')
    life.after(dice.spanMs(1, 500), () => machine.crash(true, dice.spanMs(100, 10_000)))
    return new Promise(() => {})
  }

  return {
    execute([call], context) {
      const fun = call?.fun ?? ''
      const resumed = context.resumed !== undefined
      const run = ledger.started(machine, life, context.jid ?? '', resumed)
      return fun === 'sim.reboot' && !resumed && dice.chance(0.3) ? reboot(run, context) : work(run, fun, context)
    },
    isReadOnly: ([call]) => call?.fun === READ_ONLY,
    grains: async () => machine.grains,
    onGrainsChange(listener) {
      machine.onGrainsChange = listener
    },
  }
}
