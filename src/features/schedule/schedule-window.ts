// `range`, `skip_during_range`, `after` and `until`: the times at which a scheduled job that is due may run.
import { MusterError } from '../../base/errors.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { readMoment } from './calendar.ts'

export type Window = (wallMs: number) => boolean

const READERS: Record<string, (key: string, written: Value) => Window> = {
  range: (key, written) => readRange(key, written, isDict(written) && isTruthy(written.get('invert'))),
  skip_during_range: (key, written) => readRange(key, written, true),
  after(key, written) {
    const moment = readMoment(key, written)
    return (wallMs) => wallMs > moment(wallMs)
  },
  until(key, written) {
    const moment = readMoment(key, written)
    return (wallMs) => wallMs < moment(wallMs)
  },
}

export const WINDOW_KEYS = Object.keys(READERS)

export function readWindow(item: Dict): Window {
  const windows = Object.entries(READERS).flatMap(([key, read]) => {
    const written = item.get(key) ?? null
    return isTruthy(written) ? read(key, written) : []
  })
  return (wallMs) => windows.every((isOpen) => isOpen(wallMs))
}

function readRange(key: string, written: Value, isInverted: boolean): Window {
  if (!isDict(written)) throw new MusterError('usage', `${key} must have a start and an end`)
  const start = readMoment(`the start of ${key}`, written.get('start') ?? null)
  const end = readMoment(`the end of ${key}`, written.get('end') ?? null)
  if (end(0) <= start(0))
    throw new MusterError('usage', `${key} must end after it starts. For a night, give range the day, and invert: True`)
  return (wallMs) => (start(wallMs) <= wallMs && wallMs <= end(wallMs)) !== isInverted
}
