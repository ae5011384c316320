// Tells a pillar that only interpolates a grain, as in `listen: {{ grains.ipv4[0] }}:80`, from one that it selects.
import { parseIp } from '../../../base/ip.ts'
import { limits } from '../../../base/limits.ts'
import { repr, str } from '../../../value/python-text.ts'
import { Float, isDict, type Value } from '../../../value/value.ts'
import { isSame } from './changes.ts'

type Grain = Value | undefined

const WORD = /[\p{L}\p{N}]+/gu
const FACT =
  /^(kernel|(mem|swap)_total$|num_cpus$|cpu|ip(v?[46]|_)|hwaddr|fqdn|os|lsb_|bios|(salt|muster)version|system|dns$|path$)/

/** Whether the agent reads this grain from the system, so that it changes with no job that names it. */
export function isFact(name: Value): boolean {
  return FACT.test(str(name))
}

/** Whether the grain is a size, with which templates do arithmetic. */
export function isMeasure(name: Value): boolean {
  return /^((mem|swap)_total|num_cpus)$/.test(str(name))
}

/**
 * Whether two pillars differ only in numbers. A number inside a text must also change for a third size, whose pillar is
 * `probed`. Otherwise the size may have selected the text, as one secret from several.
 */
export function differsInNumbers(one: Value, other: Value, probed: Grain): boolean {
  if (isSame(one, other)) return true
  if (isDict(one) && isDict(other)) {
    const follows = ([key, item]: [Value, Value]) =>
      other.has(key) && differsInNumbers(item, other.get(key) ?? null, isDict(probed) ? probed.get(key) : undefined)
    return one.size === other.size && [...one].every(follows)
  }
  if (Array.isArray(one) && Array.isArray(other)) {
    const follows = (item: Value, index: number) =>
      differsInNumbers(item, other[index] ?? null, Array.isArray(probed) ? probed[index] : undefined)
    return one.length === other.length && one.every(follows)
  }
  const shape = (value: Grain) => repr(value ?? null).replace(/\d+(\.\d+)?/g, '0')
  if (shape(one) !== shape(other)) return false
  return typeof one !== 'string' || (shape(probed) === shape(one) && probed !== one && probed !== other)
}

export function leafCount(value: Value): number {
  return isDict(value) || Array.isArray(value)
    ? [...value.values()].reduce((sum: number, item) => sum + leafCount(item), 1)
    : 1
}

/** The texts and numbers in a value, keys included. Booleans are left out, since they can only select. */
export function atomsOf(value: Grain): string[] {
  if (isDict(value)) return [...value].flat().flatMap(atomsOf)
  if (Array.isArray(value)) return value.flatMap(atomsOf)
  return typeof value === 'string' || typeof value === 'bigint' || value instanceof Float ? [str(value)] : []
}

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(WORD) ?? []
}

/** The grain's new value, with each new word replaced by an unpredictable one. An IP address stays close. */
export function probeFor(old: Grain, value: Grain, random: (bytes: number) => Uint8Array): Grain {
  const oldAtoms = new Set(atomsOf(old))
  const known = new Set([...oldAtoms].flatMap(wordsOf))
  const [offset = 0, ...letters] = random(7)
  const suffix = String.fromCharCode(...letters.map((byte) => 97 + (byte % 26)))
  const neighbour = (word: string, base: number): string =>
    [1, 2, 3, 4].map((bits) => (Number.parseInt(word, base) ^ bits).toString(base)).find((near) => !known.has(near)) ??
    word
  const disguise = (text: string): string => {
    if (oldAtoms.has(text)) return text
    const version = parseIp(text)?.version
    const change = (word: string): string => {
      if (version) return neighbour(word, version === 4 ? 10 : 16)
      return /^\d+$/.test(word) ? String(BigInt(word) + BigInt(20 + offset)) : word + suffix
    }
    const changed = text.replace(WORD, (word) => (known.has(word.toLowerCase()) ? word : change(word)))
    // The value has only old words in a new order, as 10.0.0.10 after 10.0.0.5, so change its last word.
    return changed === text ? text.replace(/[\p{L}\p{N}]+(?=[^\p{L}\p{N}]*$)/u, change) : changed
  }
  const probe = (item: Value): Value => {
    if (isDict(item)) return new Map([...item].map(([key, inner]) => [probe(key), probe(inner)]))
    if (Array.isArray(item)) return item.map(probe)
    if (typeof item === 'bigint') return BigInt(disguise(String(item)))
    if (item instanceof Float) return oldAtoms.has(str(item)) ? item : new Float(item.value + 20 + offset)
    return typeof item === 'string' ? disguise(item) : item
  }
  return value === undefined ? value : probe(value)
}

/** Whether `after` is `before` with words of the grain's new value in the places of words of its old value. */
export function showsOnly(name: Value, [old, value]: [Grain, Grain], [before, after]: [Value, Value]): boolean {
  const piecesOf = (grain: Grain) => new Set(atomsOf(grain).flatMap(wordsOf))
  const [oldWords, newWords] = [piecesOf(old), piecesOf(value)]
  const [oldAtoms, newAtoms] = [new Set(atomsOf(old)), new Set(atomsOf(value))]
  const isMadeOf = (item: Value, atoms: Set<string>): boolean => {
    if (isDict(item)) return item.size > 0 && [...item].every((pair) => isMadeOf(pair, atoms))
    if (Array.isArray(item)) return item.every((inner) => inner === name || isMadeOf(inner, atoms))
    return atomsOf(item).some((atom) => atoms.has(atom))
  }

  /** Words that are not the grain's must stay, and the grain's new words may stand only where its old ones stood. */
  function followsInText(one: string, other: string): boolean {
    const words = wordsOf(other)
    // Each place in `words` that the old words so far can lead to.
    let places = [0]
    let hasGrain = false
    for (const word of wordsOf(one)) {
      const next = new Set(places.filter((place) => words[place] === word).map((place) => place + 1))
      for (const start of oldWords.has(word) ? places : []) {
        hasGrain = true
        next.add(start)
        for (let place = start; newWords.has(words[place] ?? ''); place++) next.add(place + 1)
      }
      places = [...next]
      if (places.length === 0 || places.length > limits.grainEchoMaxItems) return false
    }
    return hasGrain && places.includes(words.length)
  }

  /** A list item may come or go if it consists only of the grain, or has the form of an item in the other list. */
  function followsInItems(ones: Value[], others: Value[]): boolean {
    const [had, has] = [new Set(ones.map(repr)), new Set(others.map(repr))]
    const gone = ones.filter((one) => !has.has(repr(one)) && !isMadeOf(one, oldAtoms))
    const come = others.filter((other) => !had.has(repr(other)) && !isMadeOf(other, newAtoms))
    if (gone.length + come.length > limits.grainEchoMaxItems) return false
    return (
      gone.every((one) => others.some((other) => followsInPlace(one, other))) &&
      come.every((other) => ones.some((one) => followsInPlace(one, other)))
    )
  }

  function followsInPlace(one: Value, other: Value): boolean {
    if (!Array.isArray(one) || !Array.isArray(other)) return follows(one, other)
    return one.length === other.length && one.every((item, index) => follows(item, other[index] ?? null))
  }

  function follows(one: Value, other: Value): boolean {
    if (isSame(one, other)) return true
    if (isDict(one) && isDict(other)) {
      const apart = (dict: typeof one, from: typeof one) => [...dict].some(([key]) => !from.has(key))
      const shared = [...one].every(([key, item]) => !other.has(key) || follows(item, other.get(key) ?? null))
      const settled = [...other].map(([key, item]): Value => [key, one.has(key) ? (one.get(key) ?? null) : item])
      return shared && (!(apart(one, other) || apart(other, one)) || followsInItems([...one], settled))
    }
    if (Array.isArray(one) && Array.isArray(other)) return followsInItems(one, other)
    const [[text], [otherText]] = [isDict(one) || Array.isArray(one) ? [] : atomsOf(one), atomsOf(other)]
    // A new grain may replace a default, and a removed grain may leave an empty value.
    if (!oldAtoms.size) return isMadeOf(other, newAtoms)
    if (!newAtoms.size && isMadeOf(one, oldAtoms)) return other === null || other === ''
    const isLeaf = !isDict(other) && !Array.isArray(other)
    return isLeaf && text !== undefined && otherText !== undefined && followsInText(text, otherText)
  }

  return follows(before, after)
}
