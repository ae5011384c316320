const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Asks an agent to stop as soon as that cuts no job short. */
export const FINISH_SIGNAL = 'SIGUSR2'

export type StopSignal = (typeof STOP_SIGNALS)[number]

/**
 * Resolves on the next signal that asks this process to stop. The one after it has its usual effect again. `except` is
 * a signal that this process uses for something else.
 */
export function nextStopSignal(except?: StopSignal): Promise<StopSignal> {
  return new Promise((resolve) => {
    const heard = (signal: StopSignal) => {
      if (signal === except) return
      for (const name of STOP_SIGNALS) process.off(name, heard)
      resolve(signal)
    }
    for (const name of STOP_SIGNALS) process.on(name, heard)
  })
}
