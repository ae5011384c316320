// Which version a state or a call asks for: an exact one, a glob, or bounds such as `>=1.2,<2`.
import { MusterError } from '../../base/errors.ts'
import { globToRegExp, hasWildcard } from '../../base/glob.ts'
import { str } from '../../value/python-text.ts'
import { isDict, type Value } from '../../value/value.ts'
import { type Backend, named, type Package, type Wanted, withStatus } from './backend.ts'

const CONDITION = /^(<=|>=|<|>|!=|==?|)\s*([^\s<>=!]+)$/

function conditionsOf(pin: string): { operator: string; version: string }[] {
  return pin.split(',').map((part) => {
    const [, operator = '', version] = CONDITION.exec(part.trim()) ?? []
    if (version === undefined) throw new MusterError('usage', `'${pin}' is no version, and no bound such as >=1.2.`)
    return { operator: operator === '' || operator === '==' ? '=' : operator, version }
  })
}

/** The version, if the pin names just one. */
export function exactVersion(pin: string): string | undefined {
  const [first, ...others] = conditionsOf(pin)
  return first?.operator === '=' && others.length === 0 && !hasWildcard(first.version) ? first.version : undefined
}

/** Each item is a name, or a dict from a name to its version. */
export function wantedOf(items: Value[]): Wanted[] {
  return items
    .flatMap((item): [Value, Value][] => (isDict(item) ? [...item] : [[item, null]]))
    .map(([name, pin]) => ({ name: str(name), version: str(pin ?? '') || undefined }))
}

/** Unless `ignoreEpoch` is given, the epoch counts for `<` and `>`, and where the pin has one. */
export async function satisfies(backend: Backend, have: string, pin: string, ignoreEpoch?: boolean): Promise<boolean> {
  for (const { operator, version } of conditionsOf(pin)) {
    const isBare = ignoreEpoch ?? !/[<>:]/.test(operator + version)
    const [left = '', right = ''] = [have, version].map((each) => (isBare ? each.replace(/^\d+:/, '') : each))
    const order = globToRegExp(right).test(left) ? 0 : hasWildcard(right) ? null : await backend.compare(left, right)
    if (order === null && /[<>]/.test(operator))
      throw new MusterError('usage', `The bound ${operator}${version} cannot have a wildcard.`)
    const holds = operator === '!=' ? order !== 0 : order !== null && operator.includes('<=>'.charAt(order + 1))
    if (!holds) return false
  }
  return true
}

/** Those of `packages` that are at the pinned version. With no pin, all. */
export async function atVersion(backend: Backend, packages: Package[], pin?: string, ignoreEpoch?: boolean) {
  const found: Package[] = []
  for (const each of packages) if (!pin || (await satisfies(backend, each.version, pin, ignoreEpoch))) found.push(each)
  return found
}

export async function newest(backend: Pick<Backend, 'compare'>, versions: string[]): Promise<string> {
  let best = ''
  for (const version of versions) if (!best || (await backend.compare(version, best)) > 0) best = version
  return best
}

/** The version that installing would bring, or empty text if it is no newer than what is installed. */
export async function newerVersion(backend: Backend, name: string, packages: Package[]): Promise<string> {
  const candidate = await backend.candidate(name)
  const installed = withStatus(named(name, packages), 'installed').map(({ version }) => version)
  if (!candidate || installed.length === 0) return candidate
  return (await backend.compare(candidate, await newest(backend, installed))) > 0 ? candidate : ''
}

/** The version to install for a pin: the preferred one if it fits, and else the newest that does. */
export async function versionFor(backend: Backend, name: string, pin: string, ignoreEpoch?: boolean): Promise<string> {
  const candidate = await backend.candidate(name)
  if (candidate && (await satisfies(backend, candidate, pin, ignoreEpoch))) return candidate
  const available = await backend.available(name)
  const fitting: string[] = []
  for (const version of available) if (await satisfies(backend, version, pin, ignoreEpoch)) fitting.push(version)
  if (fitting.length > 0) return newest(backend, fitting)
  const others = available.length > 0 ? ` They have ${available.join(', ')}.` : ''
  throw new MusterError('failed', `The host's sources have no ${name} at version ${pin}.${others}`)
}

export interface Removal {
  purge: boolean
  ignore_epoch?: boolean
}

/** What there is to remove of the wanted packages. */
export async function toRemove(backend: Backend, wanted: Wanted[], packages: Package[], how: Removal) {
  const present = how.purge ? packages : withStatus(packages, 'installed', 'broken')
  const found: Package[] = []
  for (const { name, version } of wanted) {
    const pin = version === 'latest' ? undefined : version
    found.push(...(await atVersion(backend, backend.removable(name, present), pin, how.ignore_epoch)))
  }
  return [...new Set(found)]
}
