// Salt's `peer`, `peer_run` and `mine_get`: under each pattern of ids, what those minions may ask of a master.

import { isDict } from '../value/value.ts'
import type { Entry } from './entry.ts'
import { type Permit, present, readFunctions, wholePattern } from './permits.ts'

/** What the minions whose whole ids match `caller` may ask of a master. */
export interface PeerRule {
  caller: RegExp
  permits: Permit[]
}

const ANYWHERE = { type: 'minion', targets: null } as const

function readRules(entry: Entry, read: (item: Entry) => Permit[]): PeerRule[] {
  return present(entry).map(([caller, allowed]) => ({
    caller: wholePattern(caller, allowed),
    permits: allowed.items().flatMap(read),
  }))
}

/** An item is a function, or a map from a target to the functions that may be called on it. */
export function readPeerRules(entry: Entry): PeerRule[] {
  return readRules(entry, (item) => {
    if (!isDict(item.value)) return readFunctions(ANYWHERE, item)
    return present(item).flatMap(([targets, functions]) =>
      functions.items().flatMap((each) => readFunctions({ type: 'minion', targets }, each)),
    )
  })
}

export function readPeerRunRules(entry: Entry): PeerRule[] {
  return readRules(entry, (item) => readFunctions({ type: 'runner' }, item))
}

/** An item is a pattern for the names of entries. */
export function readMineReaders(entry: Entry): PeerRule[] {
  return readRules(entry, (item) => [
    { scope: ANYWHERE, fun: item.text(), pattern: wholePattern(item.text(), item), arguments: null },
  ])
}
