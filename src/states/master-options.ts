// The settings that a master passes on with each pillar. One that its config sets wins over the minion's own.

import * as v from 'valibot'
import type { Settings } from '../config/settings.ts'
import { JINJA_KEYS } from '../config/source-settings.ts'
import type { FunctionContext } from '../modules/context.ts'
import { Bytes } from '../protocol/names.ts'
import { decode, decodeValue, encode, encodeValue } from '../value/codec.ts'
import { isDict } from '../value/value.ts'

const FIELDS = [
  ['state_top', 'topFile'],
  ['top_file_merging_strategy', 'topMerging'],
  ['default_top', 'defaultTop'],
  ['env_order', 'envOrder'],
  ['renderer', 'renderer'],
  ['failhard', 'failhard'],
] as const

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
  const keys = [...FIELDS.map(([key]) => key), ...JINJA_KEYS, 'nodegroups'].filter((key) => raw.get(key) != null)
  if (keys.length === 0) return null
  return encode({
    states: Object.fromEntries(FIELDS.filter(([key]) => keys.includes(key)).map(([, field]) => [field, states[field]])),
    nodegroups: [...nodegroups],
    config: encodeValue(new Map(keys.map((key) => [key, raw.get(key) ?? null]))),
  })
}

export function withMasterOptions(context: FunctionContext, bytes: Uint8Array): FunctionContext {
  const { settings } = context
  const { states, nodegroups, config } = v.parse(Options, decode(bytes))
  const written = decodeValue(config)
  return {
    ...context,
    config: new Map([...context.config, ...(isDict(written) ? written : [])]),
    settings: {
      ...settings,
      states: { ...settings.states, ...states },
      nodegroups: new Map([...settings.nodegroups, ...nodegroups]),
    },
  }
}
