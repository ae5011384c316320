import type { Config } from './config.ts'
import type { Entry } from './entry.ts'

/** Gives an option's value, or undefined for its default. It throws `entry.wrong(...)` at what it cannot honour. */
export type Schema<T> = (entry: Entry, config: Config) => T | undefined

export const flag = (entry: Entry) => entry.boolean()
export const text = (entry: Entry) => entry.text()
export const count = (entry: Entry) => entry.count()
export const filePath = (entry: Entry) => entry.path()
export const words = (entry: Entry) => entry.commaItems().map(text)
/** A fault in it is reported where it is used, and does not stop the agent. */
export const asWritten = (entry: Entry) => entry.value

export function oneOf<T>(choices: ReadonlyMap<string, T>): Schema<T> {
  return (entry) => entry.choice(choices)
}

/** `fault` says why a shorter one will not do. */
export function durationFrom(leastMs: number, fault: string) {
  return (entry: Entry): number => {
    if (entry.durationMs() < leastMs) throw entry.wrong(fault)
    return entry.durationMs()
  }
}

/** A duration, where a bare number counts in `unitMs`. */
export function durationIn(unitMs: number, entry: Entry): number {
  return /^\d*\.?\d+$/.test(entry.text()) ? Number(entry.text()) * unitMs : entry.durationMs()
}
