// Salt's rules of access, rewritten to give here what they gave there. Salt matches a pattern against the start of a
// text and leaves unlisted arguments free, so many of its rules give more than they seem to.

import { WHOLE_MODULE } from '../../config/permits.ts'
import { catalog } from '../../features/list.ts'
import { withIdPatterns } from '../../fleet/rule-target.ts'
import { Registry } from '../../functions/registry.ts'
import { pythonRegExp } from '../../value/python-regex.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import type { SaltSetting } from './salt-config.ts'
import { type Fate, type Verdict, verdictOn } from './verdict.ts'

const SECTIONS = ['peer', 'peer_run', 'mine_get', 'external_auth', 'publisher_acl']
const EXAMPLES_MAX = 4

type Known = Record<'minion' | 'runner' | 'wheel', string[]>

/** The setting rewritten for muster, with a verdict on each rule that gives more, or less, than it seems to. */
export async function carryRules(setting: SaltSetting): Promise<{ value: Value; verdicts: Verdict[] }> {
  const { key, value } = setting
  if (!SECTIONS.includes(key) || !isDict(value)) return { value, verdicts: [] }
  const known = await knownFunctions()
  const verdicts: Verdict[] = []
  const ruleFor = (who: Value) =>
    new Rule(known, (fate, reason) => verdicts.push(verdictOn(setting, fate, `${str(who)}: ${reason}`)))

  const ofUsers = (users: Dict): Dict =>
    mapped(users, (who, items) => (str(who).startsWith('^') ? [who, items] : ruleFor(who).forUser(who, items)))
  if (key === 'publisher_acl') return { value: ofUsers(value), verdicts }
  if (key === 'external_auth')
    return { value: mapped(value, (eauth, users) => [eauth, isDict(users) ? ofUsers(users) : users]), verdicts }
  return { value: mapped(value, (who, items) => ruleFor(who).forMinion(key, who, items)), verdicts }
}

async function knownFunctions(): Promise<Known> {
  const names = async (registry: { list(): Promise<{ name: string }[]> }) =>
    (await registry.list()).map(({ name }) => name)
  const { runner, wheel } = catalog
  return {
    minion: await names(new Registry(catalog.functions)),
    runner: await names(runner),
    wheel: await names(wheel),
  }
}

/** Two keys may become one, whose lists are then joined. */
function mapped(dict: Dict, change: (key: Value, value: Value) => [Value, Value]): Dict {
  const changed: Dict = new Map()
  for (const [key, value] of [...dict].map((pair) => change(...pair))) {
    const before = changed.get(key)
    changed.set(key, Array.isArray(before) && Array.isArray(value) ? [...before, ...value] : value)
  }
  return changed
}

/** All that stands under one user or one pattern of ids. */
class Rule {
  readonly #known: Known
  readonly #say: (fate: Fate, reason: string) => void

  constructor(known: Known, say: (fate: Fate, reason: string) => void) {
    this.#known = known
    this.#say = say
  }

  forUser(who: Value, items: Value): [Value, Value] {
    // Salt also tries every name as a regular expression. muster does so only for one that cannot be a glob.
    const name =
      typeof who === 'string' && /[\]\w][+{]/.test(who) && !/[@%]/.test(who) && asSalt(who) ? `(${who})` : who
    if (items === null) return [name, items]
    if (isDict(items)) return [name, this.#dropped('Salt takes a list here, and this map gave none of its functions')]
    return [name, [items].flat().flatMap((item) => this.#item(item))]
  }

  forMinion(section: string, who: Value, items: Value): [Value, Value] {
    if (!Array.isArray(items)) return [who, this.#dropped('Salt takes only a list here, so this gave nothing')]
    const caller = this.#ids(who)
    if (section === 'peer') return [caller, items.flatMap((item) => this.#item(item))]
    return [caller, items.map((item) => this.#function(item, section === 'peer_run' ? this.#known.runner : []))]
  }

  #dropped(reason: string): Value[] {
    this.#say('unsupported', reason)
    return []
  }

  #ids(pattern: Value): Value {
    if (typeof pattern !== 'string') return pattern
    const whole = opened(pattern, '.*')
    if (whole === pattern) return pattern
    const [, stem] = /^([\w.-]*)[\w-]\*$/.exec(pattern) ?? []
    const meaning = stem === undefined ? 'that starts so' : `that starts with '${stem}', as it is no glob`
    this.#say('wider', `'${pattern}' covers every id ${meaning}. Written as '${whole}'`)
    return whole
  }

  #item(item: Value): Value[] {
    if (item === '@runner' || item === '@runners')
      this.#say('kept', `${item} does not give other hosts' pillar or the removal of keys, as it did under Salt`)
    if (typeof item === 'string' && item.startsWith('@')) return [item]
    if (!isDict(item)) return [this.#function(item, this.#known.minion)]
    if (item.size > 1) return this.#dropped('Salt passes over an item with several targets, so this gave nothing')
    return [
      mapped(item, (key, functions) => {
        const scope = str(key)
        const target = scope.startsWith('@') ? key : withIdPatterns(scope, (pattern) => str(this.#ids(pattern)))
        const names = this.#namesUnder(scope)
        return [target, [functions ?? []].flat().flatMap((each) => this.#limited(each, names))]
      }),
    ]
  }

  #namesUnder(scope: string): string[] {
    const { minion, runner, wheel } = this.#known
    if (!scope.startsWith('@')) return minion
    if (/^@runners?$/.test(scope)) return runner
    if (/^@wheels?$/.test(scope)) return wheel
    const module = `${scope.slice(1)}.`
    return [...runner, ...wheel].flatMap((name) => (name.startsWith(module) ? name.slice(module.length) : []))
  }

  #limited(item: Value, names: string[]): Value[] {
    if (!isDict(item)) return [this.#function(item, names)]
    if (item.size > 1) return this.#dropped('Salt passes over an item with several functions, so this gave nothing')
    return [
      mapped(item, (fun, conditions) => [
        this.#function(fun, names),
        [conditions].flat().flatMap((each) => (isDict(each) ? [this.#arguments(str(fun), each)] : [])),
      ]),
    ]
  }

  #function(pattern: Value, names: string[]): Value {
    const regex = typeof pattern === 'string' && asSalt(pattern)
    if (!regex) return pattern
    const plain = pattern.replace(/[\\^$]/g, '')
    const [, module] = /^(\w+)(?:\.\*?|\.\.\*)?$/.exec(plain) ?? []
    const isMeant = (name: string) => plain.split(/[|()]/).includes(name) || name.startsWith(`${module}.`)
    const others = names.filter((name) => regex.test(name) && !isMeant(name))
    const more = others.length > EXAMPLES_MAX ? ` and ${others.length - EXAMPLES_MAX} more` : ''
    const extra = others.length > 0 ? others.slice(0, EXAMPLES_MAX).join(', ') + more : 'any name that starts so'
    const open = opened(pattern, '.*')
    // In muster `sys.*` means just that module, so parentheses keep Salt's wider meaning.
    const whole = open !== pattern || others.length > 0 ? open.replace(WHOLE_MODULE, '($1).*') : open
    if (whole !== pattern) this.#say('wider', `'${pattern}' also gives ${extra}. Written as '${whole}'`)
    return whole
  }

  /** The patterns are not quoted in a verdict, since an argument may be a secret. */
  #arguments(fun: string, condition: Dict): Dict {
    const loose: string[] = []
    const open = (pattern: Value, name: string): Value => {
      const whole = typeof pattern === 'string' ? opened(pattern, '(?s:.*)') : pattern
      if (whole !== pattern && !/\.[*+]$/.test(str(pattern))) loose.push(name)
      return whole
    }
    const rule = mapped(condition, (key, value) => {
      if (key === 'args' && Array.isArray(value))
        return [key, value.map((each, place) => open(each, `argument ${place + 1}`))]
      return [
        key,
        key === 'kwargs' && isDict(value) ? mapped(value, (name, each) => [name, open(each, str(name))]) : value,
      ]
    })
    const ends = loose.length > 0 ? `, and any text after the pattern of ${loose.join(' and ')}` : ''
    this.#say('wider', `'${fun}' takes any argument that is not listed${ends}. Written with allow_other_args`)
    return rule.set('allow_other_args', true)
  }
}

/** Null for an invalid regular expression, which is left as it is for the agent's config to refuse. */
function asSalt(pattern: string): RegExp | null {
  try {
    return pythonRegExp(pattern, { anchored: true })
  } catch {
    return null
  }
}

/** A pattern whose whole-text matches are the texts whose start this pattern matches. */
function opened(pattern: string, anything: string): string {
  if (!asSalt(pattern)) return pattern
  const branches: string[][] = [[]]
  let depth = 0
  for (const token of pattern.match(/\\.|\[\^?\]?(?:\\.|[^\\\]])*\]|\.[*+]|./gs) ?? []) {
    depth += Number(token === '(') - Number(token === ')')
    if (token === '|' && depth === 0) branches.push([])
    else branches.at(-1)?.push(token)
  }
  const ends = anything === '.*' ? ['$', '\\Z', '.*', '.+'] : ['$', '\\Z']
  return branches.map((tokens) => tokens.join('') + (ends.includes(tokens.at(-1) ?? '') ? '' : anything)).join('|')
}
