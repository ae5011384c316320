// Filters to and from YAML, JSON and Python's own notation.
import { dumpJson, loadJson } from '../../../value/json.ts'
import { sortedEntries } from '../../../value/python-order.ts'
import { isDict, type Value } from '../../../value/value.ts'
import { SourceError } from '../../source-error.ts'
import { dumpYaml, UNREPRESENTABLE, yamlLiteral } from '../../yaml-dump.ts'
import { loadYaml } from '../../yaml-load.ts'
import { escapeDoubleQuoted } from '../../yaml-quote.ts'
import { signatures } from '../builtin.ts'
import {
  asCount,
  asMapping,
  asText,
  asValue,
  checkLength,
  fail,
  holdsNative,
  type Item,
  isTuple,
  itemsOf,
  kindOf,
  Module,
  marked,
  Native,
  quote,
  show,
  truthy,
  wrongType,
} from '../item.ts'
import { refuseInYaml } from '../single-use.ts'
import { jsonQuery } from './json-query.ts'

export const SERIALIZER_FILTERS = signatures<Item>({
  'yaml(flow_style)': (item, flow = true) => yaml(item, flow),
  'dict_to_sls_yaml_params(flow_style)': (item, flow = false) =>
    yaml(
      [...asMapping(item)].map((pair) => new Map([pair])),
      flow,
    ),
  yaml_dquote: (item) => doubleQuoted(show(item)),
  yaml_squote: (item) => `'${show(item).replaceAll("'", "''").replace(/\n+/g, '\n$&')}'`,
  yaml_encode: (item) => encodeScalar(asValue(item)),
  'json(sort_keys, indent)': (item, sortKeys = true, indent = null) =>
    dumpJson(asValue(item), { sortKeys: truthy(sortKeys), indent: indentation(indent), exact: true }),
  'tojson(indent, sort_keys, ensure_ascii, separators)': toJson,
  'python|pprint': (item) => prettyPrint(asValue(item), 0, 0),
  'json_query(expr)': (item, query) => jsonQuery(asValue(item), asText(query)),
  load_yaml: readYaml,
  load_json: (item) =>
    item instanceof Module ? loadJson(item.text(), item.file) : loadJson(asText(item), 'the text for load_json'),
  load_text: (item) => (item instanceof Module ? item.text() : item),
  // Despite their names, all four turn each text into bytes.
  'json_decode_dict|json_encode_dict': (item) => inBytes(asValue(asMapping(item))),
  'json_decode_list|json_encode_list': (item) => inBytes(asValue(itemsOf(item))),
})

function inBytes(value: Value): Value {
  if (isDict(value)) return new Map([...value].map(([key, item]) => [inBytes(key), inBytes(item)]))
  return Array.isArray(value) ? value.map(inBytes) : typeof value === 'string' ? Buffer.from(value) : value
}

function yaml(item: Item, flow: Item): string {
  const value = withoutNatives(item)
  refuseInYaml(value)
  return dumpYaml(value, {
    flow: flow === null ? null : truthy(flow),
    anchors: true,
    keepsOrdered: true,
  }).trim()
}

/** Under Salt, `| yaml` is the one use of an undefined value that is no error. */
function withoutNatives(root: Item): Value {
  const replaced = (item: Item): Item => {
    if (item instanceof Map) return new Map([...item].map(([key, member]) => [key, replaced(member)]))
    return Array.isArray(item) ? item.map(replaced) : item instanceof Native ? UNREPRESENTABLE : item
  }
  return asValue(holdsNative(root) ? replaced(root) : root)
}

const doubleQuoted = (text: string) => `"${escapeDoubleQuoted(text, true)}"`

function encodeScalar(value: Value): string {
  if (typeof value === 'string') return doubleQuoted(value)
  if (value instanceof Uint8Array) return `${Buffer.from(value).toString('base64')}\n`
  return Array.isArray(value) || isDict(value) ? wrongType(value, 'a scalar for yaml_encode') : yamlLiteral(value)
}

function indentation(indent: Item): string | number | null {
  if (indent === null || typeof indent === 'string') return indent
  checkLength(asCount(indent))
  return asCount(indent)
}

function toJson(
  item: Item,
  indent: Item = null,
  sortKeys: Item = false,
  asciiOnly: Item = true,
  marks: Item = null,
): string {
  const [comma = ',', colon = ':'] = marks === null ? [] : itemsOf(marks).map(asText)
  const options = { indent: indentation(indent), sortKeys: truthy(sortKeys), asciiOnly: truthy(asciiOnly) }
  const text = dumpJson(asValue(item), {
    ...options,
    exact: true,
    separators: marks === null ? undefined : [comma, colon],
  })
  return text.replace(/[<>&']/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`)
}

function readYaml(item: Item): Value {
  if (item instanceof Module) return loadYaml(item.text(), `${item.file} (as rendered)`)
  try {
    return loadYaml(asText(item), 'load_yaml')
  } catch (error) {
    if (error instanceof SourceError) fail(`in line ${error.line} of the text for load_yaml: ${error.reason}`)
    throw error
  }
}

const PAGE_WIDTH = 80

/** Python's pprint: sorted keys, on one line if that fits, else an item a line. `trailing` counts closing brackets. */
function prettyPrint(value: Value, margin: number, trailing: number): string {
  const oneLine = quote(withSortedKeys(value))
  if (margin + oneLine.length + trailing <= PAGE_WIDTH || !(isDict(value) || Array.isArray(value))) return oneLine
  const rows = isDict(value)
    ? sortedEntries(value).map(([key, item]) => ({ label: `${quote(key)}: `, item }))
    : value.map((item) => ({ label: '', item }))
  const lines = rows.map(
    ({ label, item }, index) =>
      label + prettyPrint(item, margin + 1 + label.length, index === rows.length - 1 ? trailing + 1 : 1),
  )
  const close = Array.isArray(value) && isTuple(value) && value.length === 1 ? ',)' : oneLine.at(-1)
  return oneLine.charAt(0) + lines.join(`,\n${' '.repeat(margin + 1)}`) + close
}

function withSortedKeys(value: Value): Item {
  if (isDict(value)) return new Map(sortedEntries(value).map(([key, item]) => [key, withSortedKeys(item)]))
  return Array.isArray(value) ? marked(kindOf(value), value.map(withSortedKeys)) : value
}
