// The outputters `txt`, `raw` and `quiet`.

import { textOf } from '../../protocol/returns.ts'
import { str } from '../../value/python-text.ts'
import { isDict, type Value } from '../../value/value.ts'
import { inert, inertLine, inertLines } from './inert.ts'
import { documentPerTarget, type Outputter } from './outputter.ts'

export function txtOutputter(): Outputter {
  const labelled = ([key, item]: [Value, Value]) => {
    const label = inertLine(textOf(key))
    // Salt prints nothing for an empty return, which would leave that host unaccounted for.
    return inertLines(textOf(item) || '\n').map((line) => `${label}: ${line}\n`)
  }
  return documentPerTarget(false, (value) =>
    isDict(value) ? [...value].flatMap(labelled).join('') : `${inert(textOf(value))}\n`,
  )
}

export function rawOutputter(): Outputter {
  return documentPerTarget(true, (value) => `${inert(str(value))}\n`)
}

export function quietOutputter(): Outputter {
  return { strict: false, document: () => '', target: () => '', end: () => '' }
}
