// Salt's `xml` filter: a key is an element, its scalars are attributes, and a list repeats it.
import { isDict, type Value } from '../../../value/value.ts'
import { signatures } from '../builtin.ts'
import { asMapping, asValue, fail, type Item, quote, show } from '../item.ts'

export const XML_FILTERS = signatures<Item>({
  xml: (item) => {
    const [name, content] = [...asMapping(item)].at(-1) ?? fail('xml needs a dict with a key for the root element')
    return `<?xml version="1.0" ?>\n${element(name, asValue(content), '')}`
  },
})

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' }
const escaped = (value: Value) => show(value).replace(/[&<>"]/g, (char) => ENTITIES[char] ?? char)
const isNested = (value: Value) => isDict(value) || Array.isArray(value)

function xmlName(key: Item): string {
  return /^[\p{L}_][\p{L}\p{N}_.:-]*$/u.test(show(key)) ? show(key) : fail(`${quote(key)} cannot be a name in XML`)
}

function element(key: Item, content: Value, margin: string): string {
  if (Array.isArray(content)) return content.map((item) => element(key, item, margin)).join('')
  const name = xmlName(key)
  if (!isDict(content))
    return content === '' ? `${margin}<${name}/>\n` : `${margin}<${name}>${escaped(content)}</${name}>\n`
  const entries = [...content]
  const attributes = entries.map(([label, item]) => (isNested(item) ? '' : ` ${xmlName(label)}="${escaped(item)}"`))
  const children = entries.map(([label, item]) => (isNested(item) ? element(label, item, `${margin} `) : '')).join('')
  return `${margin}<${name}${attributes.join('')}${children === '' ? '/>' : `>\n${children}${margin}</${name}>`}\n`
}
