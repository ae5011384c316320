// Salt's serializers, which write the same bytes as Salt's do.

import { MusterError } from '../base/errors.ts'
import { param } from '../functions/params.ts'
import { dumpYaml } from '../render/yaml-dump.ts'
import { loadYaml } from '../render/yaml-load.ts'
import { dumpJson, loadJson } from '../value/json.ts'
import { str } from '../value/python-text.ts'
import { isTruthy } from '../value/truth.ts'
import type { Dict, Value } from '../value/value.ts'

const OPTIONS = {
  json: ['indent', 'sort_keys', 'ensure_ascii', 'separators'],
  yaml: ['indent', 'sort_keys', 'default_flow_style', 'width', 'allow_unicode', 'explicit_start', 'explicit_end'],
}

export type Format = keyof typeof OPTIONS

export const format = () =>
  param<Format>('json or yaml', true, (value) =>
    (['json', 'yaml'] as const).find((name) => name === str(value).toLowerCase()),
  )

/** With no last newline. `options` are those of Python's `json.dumps` or `yaml.dump`. */
export function serialize(kind: Format, value: Value, options: Dict): string {
  const unknown = [...options.keys()].map(str).find((key) => !OPTIONS[kind].includes(key))
  if (unknown) throw new MusterError('usage', `The ${kind} serializer has no option '${unknown}'.`)
  const flag = (key: string, fallback: boolean) => (options.has(key) ? isTruthy(options.get(key)) : fallback)
  const count = (key: string) => (typeof options.get(key) === 'bigint' ? Number(options.get(key)) : undefined)
  if (kind === 'json') {
    const [item, key] = [options.get('separators') ?? []].flat().map(str)
    return dumpJson(value, {
      exact: true,
      indent: count('indent'),
      sortKeys: flag('sort_keys', false),
      asciiOnly: flag('ensure_ascii', true),
      separators: item !== undefined && key !== undefined ? [item, key] : undefined,
    })
  }
  const text = dumpYaml(value, {
    flow: (options.get('default_flow_style') ?? null) === null ? null : flag('default_flow_style', false),
    sortKeys: flag('sort_keys', true),
    indent: count('indent'),
    width: count('width'),
    asciiOnly: !flag('allow_unicode', true),
    explicitStart: flag('explicit_start', false),
    explicitEnd: flag('explicit_end', false),
  })
  return text.replace(flag('explicit_end', false) ? /\n$/ : /\n(\.\.\.\n)?$/, '')
}

export function deserialize(kind: Format, text: string, source: string): Value {
  return kind === 'json' ? loadJson(text, source) : loadYaml(text, source)
}
