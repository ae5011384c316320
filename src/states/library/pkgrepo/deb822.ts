// The stanzas of apt's .sources files. One stands for each combination of its types, addresses and suites.
import { wordsOf } from '../text-file.ts'
import { type Entry, type Format, otherComps, overlaps, sameUri } from './apt-entry.ts'

/** A field with its continuation lines, or a comment, whose key is empty. */
interface Field {
  key: string
  lines: string[]
}

type Stanza = Field[]

const OWN_FIELDS = ['', 'enabled', 'types', 'uris', 'suites', 'components']

/** The options that have another name as a field. */
const FIELD_NAMES = new Map([
  ['arch', 'architectures'],
  ['lang', 'languages'],
  ['target', 'targets'],
])

function stanzaOf(lines: string[]): Stanza {
  const fields: Field[] = []
  for (const line of lines) {
    const last = fields.findLast(({ key }) => key !== '')
    if (/^\s/.test(line) && last) last.lines.push(line)
    else fields.push({ key: /^([^#:]+):/.exec(line)?.[1]?.trim().toLowerCase() ?? '', lines: [line] })
  }
  return fields
}

/** The runs of blank lines, and the stanzas between them. */
function blocksOf(lines: string[]): string[][] {
  const blocks: string[][] = []
  for (const [index, line] of lines.entries()) {
    if (index === 0 || (line === '') !== (lines[index - 1] === '')) blocks.push([])
    blocks.at(-1)?.push(line)
  }
  return blocks
}

const wordsIn = ({ lines }: Field) => wordsOf(lines.join(' ').replace(/^[^:]*:/, ''))
const valuesOf = (stanza: Stanza, key: string) => stanza.filter((field) => field.key === key).flatMap(wordsIn)

function optionOf(field: Field): string {
  const [, base = '', change] = /^(.*?)(?:-(add|remove))?$/.exec(field.key) ?? []
  const name = [...FIELD_NAMES].find(([, long]) => long === base)?.[0] ?? base
  return `${name}${change === 'add' ? '+' : change ? '-' : ''}=${wordsIn(field).join()}`
}

function fieldOf(key: string, values: string[]): Field {
  const title = key === 'uris' ? 'URIs' : key.replace(/\b[a-z]/g, (letter) => letter.toUpperCase())
  return { key, lines: [`${title}: ${values.join(' ')}`] }
}

function optionField(option: string): Field {
  const [, name = '', change, value = ''] = /^(.*?)([+-])?=(.*)$/.exec(option) ?? []
  const ending = change === '+' ? '-add' : change ? '-remove' : ''
  return fieldOf((FIELD_NAMES.get(name) ?? name) + ending, value.split(','))
}

function entriesOf(stanza: Stanza): Entry[] {
  const common = {
    enabled: !/^(no|false|0|off|disable|without)$/i.test(valuesOf(stanza, 'enabled').join()),
    options: stanza.filter(({ key }) => !OWN_FIELDS.includes(key) && !key.startsWith('x-')).map(optionOf),
    comps: valuesOf(stanza, 'components'),
    comment: stanza.findLast(({ key }) => key === '')?.lines[0]?.replace(/^#\s*/, ''),
  }
  return valuesOf(stanza, 'types').flatMap((type) =>
    valuesOf(stanza, 'uris').flatMap((uri) =>
      valuesOf(stanza, 'suites').map((dist) => ({ ...common, type, uri, dist })),
    ),
  )
}

/** An option that `model` has is copied as it is written there, since a key may fill many lines. */
function stanzaFor({ enabled, type, uri, dist, comps, options, comment }: Entry, model: Stanza = []): Stanza {
  return [
    ...(comment ? [{ key: '', lines: [`# ${comment}`] }] : []),
    ...(enabled ? [] : [fieldOf('enabled', ['no'])]),
    fieldOf('types', [type]),
    fieldOf('uris', [uri]),
    fieldOf('suites', [dist]),
    ...(comps.length > 0 ? [fieldOf('components', comps)] : []),
    ...options.map((option) => model.find((field) => optionOf(field) === option) ?? optionField(option)),
    ...model.filter(({ key }) => key.startsWith('x-')),
  ]
}

/** The stanzas that stand for all of `stanza` but `entry`. */
function without(stanza: Stanza, entry: Entry, found: Entry): Stanza[] {
  const cuts: [key: string, others: string[], own: string[]][] = [
    ['types', valuesOf(stanza, 'types').filter((each) => each !== found.type), [found.type]],
    ['uris', valuesOf(stanza, 'uris').filter((each) => !sameUri(each, found.uri)), [found.uri]],
    ['suites', valuesOf(stanza, 'suites').filter((each) => each !== found.dist), [found.dist]],
    ['components', otherComps(entry, found), []],
  ]
  const parts: Stanza[] = []
  let rest = stanza
  for (const [key, others, own] of cuts.filter(([, others]) => others.length > 0)) {
    const set = (values: string[]) => rest.map((field) => (field.key === key ? fieldOf(key, values) : field))
    parts.push(set(others))
    rest = set(own).filter((field) => field.key !== '')
  }
  return parts
}

const linesOf = (stanzas: Stanza[]) =>
  stanzas.flatMap((stanza, index) => [...(index > 0 ? [''] : []), ...stanza.flatMap(({ lines }) => lines)])

export const deb822: Format = {
  entries: (lines) => blocksOf(lines).map(stanzaOf).flatMap(entriesOf),
  rewrite(lines, entry, isAffected, replacement) {
    const pending = replacement ? [replacement] : []
    const edited: string[] = []
    let isGone = false
    for (const block of blocksOf(lines)) {
      const stanza = stanzaOf(block)
      const found = entriesOf(stanza).find((other) => overlaps(entry, other) && isAffected(other))
      if (!found) {
        if (!isGone) edited.push(...block)
        isGone = false
        continue
      }
      const parts = without(stanza, entry, found)
      const comments = parts.length > 0 ? [] : stanza.filter(({ key }) => key === '' && !replacement?.comment)
      const added = pending.splice(0).map((each) => stanzaFor(each, stanza))
      const written = [...comments.flatMap((field) => field.lines), ...linesOf([...parts, ...added])]
      edited.push(...written)
      isGone = written.length === 0
    }
    if (isGone && edited.at(-1) === '') edited.pop()
    const gap = pending.length > 0 && edited.at(-1) ? [''] : []
    return [...edited, ...gap, ...linesOf(pending.map((each) => stanzaFor(each)))]
  },
}
