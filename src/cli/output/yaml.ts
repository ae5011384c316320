import { dumpYaml } from '../../render/yaml-dump.ts'
import type { Value } from '../../value/value.ts'
import { inert } from './inert.ts'
import { type Outputter, type Style, shownValue } from './outputter.ts'

/** In block style, the targets printed one after another make one map. */
export function yamlOutputter({ indent = 2 }: Style): Outputter {
  const flow = indent < 0
  const document = (value: Value) => inert(dumpYaml(value, flow ? { flow } : { indent }))
  let empty = true
  return {
    strict: true,
    document,
    target(target) {
      empty = false
      return document(new Map([[target.id, shownValue(target)]]))
    },
    end: () => (empty ? '{}\n' : ''),
  }
}
