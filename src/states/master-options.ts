// The settings that a master passes on with each pillar. As in Salt, a minion's own do not count beside a master.

import * as v from 'valibot'
import { defaultsOf } from '../config/option.ts'
import type { Settings } from '../config/settings.ts'
import { JINJA_KEYS } from '../config/source-settings.ts'
import { decidedByMaster } from '../config/states.ts'
import type { FunctionContext } from '../modules/context.ts'
import { Bytes } from '../protocol/names.ts'
import { decode, decodeValue, encode, encodeValue } from '../value/codec.ts'
import { str } from '../value/python-text.ts'
import { isDict } from '../value/value.ts'

const FIELDS = new Map(Object.entries(decidedByMaster).map(([field, { keys }]) => [field, keys[0].names.join()]))
/** These have no parsed field, and are passed on only as they are written. */
const WRITTEN = [...JINJA_KEYS, 'nodegroups', 'state_auto_order', 'state_top_saltenv', 'master_tops']
const MASTERS_KEYS = [...FIELDS.values(), ...WRITTEN]

const Options = v.object({
  states: v.object({
    topFile: v.exactOptional(v.string()),
    topMerging: v.exactOptional(v.picklist(['merge', 'merge_all', 'same'])),
    defaultTop: v.exactOptional(v.string()),
    envOrder: v.exactOptional(v.array(v.string())),
    renderer: v.exactOptional(v.string()),
    failhard: v.exactOptional(v.boolean()),
  }),
  nodegroups: v.array(v.tuple([v.string(), v.string()])),
  /** The same keys as they were written, for `opts` and `config.get`. */
  config: Bytes,
})

/** Null if the master sets none of them. */
export function encodeMasterOptions({ raw, states, nodegroups }: Settings): Uint8Array | null {
  const keys = [...MASTERS_KEYS, 'state_aggregate'].filter((key) => raw.get(key) != null)
  if (keys.length === 0) return null
  return encode({
    states: Object.fromEntries(Object.entries(states).filter(([field]) => keys.includes(FIELDS.get(field) ?? ''))),
    nodegroups: [...nodegroups],
    config: encodeValue(new Map(keys.map((key) => [key, raw.get(key) ?? null]))),
  })
}

export function withMasterOptions(context: FunctionContext, bytes?: Uint8Array | null): FunctionContext {
  const { settings } = context
  const given = bytes ? v.parse(Options, decode(bytes)) : undefined
  const written = given && decodeValue(given.config)
  const own = [...context.config].filter(([key]) => !MASTERS_KEYS.includes(str(key)))
  return {
    ...context,
    config: new Map([...own, ...(isDict(written) ? written : [])]),
    settings: {
      ...settings,
      states: { ...settings.states, ...defaultsOf(decidedByMaster), ...given?.states },
      nodegroups: new Map(given?.nodegroups),
    },
  }
}
