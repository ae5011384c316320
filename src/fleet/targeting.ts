// Which minions a target means.
import { MusterError } from '../base/errors.ts'
import { globToRegExp, hasWildcard } from '../base/glob.ts'
import { formatIp, hostBits, inNetwork, parseIp } from '../base/ip.ts'
import { limits } from '../base/limits.ts'
import { withinTime } from '../base/time-limit.ts'
import type { Target } from '../protocol/job.ts'
import { pythonRegExp } from '../value/python-regex.ts'
import { repr } from '../value/python-text.ts'
import type { Dict, Value } from '../value/value.ts'
import { compileCompound, compoundWords, OPERATORS } from './target-compound.ts'
import { compileDataMatch } from './target-data.ts'

export interface TargetCandidate {
  id: string
  site: string
  /** Read only when the target needs it, so it may be a lazy getter. */
  grains: Dict
  pillar?: Dict
}

export interface Matcher {
  /** Keeps the candidates' order. Throws a usage error if a regular expression takes too long. */
  select<T extends TargetCandidate>(candidates: Iterable<T>): T[]
  /** The candidates whose pillar may decide whether they match. For the rest, `select` needs no pillar. */
  undecided<T extends TargetCandidate>(candidates: T[]): T[]
  /** For a list: its ids, deduplicated, so that the master can look them up and report unknown ones. */
  listed: string[] | null
  /** For a glob with no wildcard: that id. */
  exact: string | null
  usesGrains: boolean
  usesPillar: boolean
}

type Test = (candidate: TargetCandidate) => boolean

/** Salt's `tgt_type` for each letter of a compound target. */
const TYPES: Record<string, string> = {
  L: 'list',
  E: 'pcre',
  G: 'grain',
  P: 'grain_pcre',
  I: 'pillar',
  J: 'pillar_pcre',
  S: 'ipcidr',
  N: 'nodegroup',
}

/** Throws a usage error for a malformed target, or an unknown or circular nodegroup. */
export function compileTarget(target: Target, nodegroups: ReadonlyMap<string, string>): Matcher {
  const { type, expression, delimiter, site } = target
  const compiler = new Compiler(nodegroups, delimiter)
  const timed = <T>(work: () => T): T => {
    const shown = repr(expression.length > UNTIMED_MAX_CHARS ? `${expression.slice(0, 60)}...` : expression)
    return withinTime(limits.regexMaxMs, `matching ${shown} took over ${limits.regexMaxMs} ms; simplify it`, work)
  }
  const compile = () => compiler.compile(type, expression, delimiter)
  const test = type !== 'list' && expression.length > UNTIMED_MAX_CHARS ? timed(compile) : compile()
  const uses = (...types: string[]) => types.some((used) => compiler.used.has(used))
  const usesGrains = uses('grain', 'grain_pcre', 'ipcidr')
  const usesPillar = uses('pillar', 'pillar_pcre')

  function select<T extends TargetCandidate>(candidates: Iterable<T>): T[] {
    const inSite = [...candidates].filter((candidate) => site === null || candidate.site === site)
    if (!compiler.mayBeSlow) return inSite.filter(test)
    // Lazy getters run first: their time is not the expression's fault, and they must not be stopped half-way.
    const loaded = inSite.map((candidate) => ({
      candidate,
      id: candidate.id,
      site: candidate.site,
      grains: usesGrains ? candidate.grains : NOTHING,
      pillar: usesPillar ? candidate.pillar : NOTHING,
    }))
    return timed(() => loaded.filter(test)).map(({ candidate }) => candidate)
  }

  /** Tries every way in which the terms that read the pillar could come out. */
  function undecided<T extends TargetCandidate>(candidates: T[]): T[] {
    const inSite = candidates.filter((candidate) => site === null || candidate.site === site)
    if (compiler.pillarTerms > ASSUMED_TERMS_MAX) return inSite
    try {
      const outcomes = Array.from({ length: 2 ** compiler.pillarTerms }, (_, bits) => {
        compiler.assumed = bits
        return new Set(select(inSite))
      })
      return inSite.filter((each) => new Set(outcomes.map((matched) => matched.has(each))).size > 1)
    } finally {
      compiler.assumed = null
    }
  }

  const listed = type === 'list' ? listedIds(expression) : null
  const exact = type === 'glob' && !hasWildcard(expression) ? expression : null
  return { select, undecided, listed, exact, usesGrains, usesPillar }
}

const NOTHING: Dict = new Map()
/** The most pillar terms that `undecided` reasons about. Each doubles its work. */
const ASSUMED_TERMS_MAX = 4
/** Globs this short are quick on any id or grain. */
const UNTIMED_MAX_CHARS = 500

class Compiler {
  readonly used = new Set<string>()
  pillarTerms = 0
  #backtracks = false
  #chars = 0
  #patternChars = 0
  /** While set, each bit is the assumed result of one term that reads the pillar. */
  assumed: number | null = null
  readonly #nodegroups: ReadonlyMap<string, string>
  readonly #delimiter: string
  readonly #expanding: string[] = []

  constructor(nodegroups: ReadonlyMap<string, string>, delimiter: string) {
    this.#nodegroups = nodegroups
    this.#delimiter = delimiter
  }

  get mayBeSlow(): boolean {
    return this.#backtracks || this.#patternChars > UNTIMED_MAX_CHARS
  }

  compile(type: string, expression: string, delimiter: string): Test {
    this.#measure(type, expression, delimiter)
    if (expression.trim() === '') throw new MusterError('usage', "the target is empty; '*' means every minion")
    this.used.add(type)
    switch (type) {
      case 'glob':
        return byId(globToRegExp(expression))
      case 'pcre':
        return byId(pythonRegExp(expression, { anchored: true }))
      case 'list': {
        const ids = new Set(listedIds(expression))
        return ({ id }) => ids.has(id)
      }
      case 'ipcidr':
        return byAddress(expression)
      case 'nodegroup':
        return this.#nodegroup(expression)
      case 'compound':
        return compileCompound(expression, (word) => this.#word(word))
      default: {
        const test = compileDataMatch(expression, delimiter, type.endsWith('_pcre') ? 'regex' : 'glob')
        if (type.startsWith('grain')) return ({ grains }) => test(grains)
        const bit = 1 << this.pillarTerms++
        return ({ pillar }) => (this.assumed === null ? test(pillar ?? NOTHING) : (this.assumed & bit) !== 0)
      }
    }
  }

  /** A list is one look-up however long it is, and a compound target's words are measured one by one. */
  #measure(type: string, expression: string, delimiter: string): void {
    const isPattern = type !== 'list' && type !== 'compound'
    const isData = /^(grain|pillar)/.test(type)
    const refuse = (what: string, max: number): never => {
      throw new MusterError('usage', `${what} longer than ${max} characters. Name many hosts in a list: -L or L@.`)
    }
    this.#chars += expression.length
    this.#patternChars += isPattern ? expression.length : 0
    if (this.#chars > limits.targetMaxChars)
      throw new MusterError('usage', `the target is longer than ${limits.targetMaxChars} characters`)
    if (isPattern && type !== 'pcre' && expression.length > limits.targetTermMaxChars)
      refuse('a term of the target is', limits.targetTermMaxChars)
    if (this.#patternChars > limits.targetPatternsMaxChars)
      refuse("the target's patterns are", limits.targetPatternsMaxChars)
    this.#backtracks ||= type.endsWith('pcre') || (isData && expression.includes(`*${delimiter}`))
  }

  #word(word: string): Test {
    const [prefix, letter = '', delimiter] = /^([A-Z])((?<=[GPIJ])[^@])?@/.exec(word) ?? []
    if (prefix === undefined) return this.compile('glob', word, this.#delimiter)
    const type = TYPES[letter]
    const known = Object.keys(TYPES).map((known) => `${known}@`)
    if (!type) throw new MusterError('usage', `${prefix} is no kind of target; use one of ${known.join(' ')}`)
    if (word === prefix) throw new MusterError('usage', `${prefix} needs a pattern straight after it, with no space`)
    return this.compile(type, word.slice(prefix.length), delimiter ?? this.#delimiter)
  }

  #nodegroup(name: string): Test {
    const definition = this.#nodegroups.get(name)
    if (definition === undefined) {
      const known = [...this.#nodegroups.keys()].sort().join(', ')
      const hint = known ? `the nodegroups are ${known}` : 'define it under nodegroups in the config'
      throw new MusterError('usage', `there is no nodegroup ${repr(name)}; ${hint}`)
    }
    const path = [...this.#expanding, name].join(' > ')
    if (this.#expanding.includes(name)) throw new MusterError('usage', `the nodegroup ${name} contains itself: ${path}`)
    if (definition.trim() === '') return () => false
    this.#expanding.push(name)
    const test = this.compile(...readDefinition(definition), this.#delimiter)
    this.#expanding.pop()
    return test
  }
}

/** With no operator, prefix or star, a nodegroup is a list of ids, or else a regular expression. */
function readDefinition(definition: string): [type: string, expression: string] {
  const words = definition.trim().split(/\s+/)
  const hasOperator = words.length > 1 && compoundWords(definition).some((word) => OPERATORS.has(word))
  if (hasOperator || words.some((word) => /\*|^\(*[A-Z].?@/.test(word))) return ['compound', definition]
  return /[([{\\?}\])]/.test(definition) ? ['pcre', words.join('|')] : ['list', definition]
}

export function listedIds(expression: string): string[] {
  const ids = expression.match(/[^\s,]+/g)
  if (!ids) throw new MusterError('usage', 'the list names no minion; write it as web1,web2')
  return [...new Set(ids)]
}

function byId(pattern: RegExp): Test {
  return ({ id }) => pattern.test(id)
}

function byAddress(expression: string): Test {
  const network = parseIp(expression)
  if (!network) throw new MusterError('usage', `${repr(expression)} is no IP address or network, such as 10.0.0.0/24`)
  // 10.1.2.3/2 is more likely a slip than a wish to reach a quarter of all addresses.
  const first = (network.address >> hostBits(network)) << hostBits(network)
  const meant = `${formatIp(network.version, first)}/${network.prefix}`
  if (first !== network.address)
    throw new MusterError('usage', `${expression} has host bits set; its network is ${meant}`)
  const grain = `ipv${network.version}`
  const isInside = (address: Value | undefined) => {
    const host = typeof address === 'string' ? parseIp(address) : null
    return host !== null && inNetwork(network, host)
  }
  return ({ grains }) => {
    const addresses = grains.get(grain)
    return Array.isArray(addresses) ? addresses.some(isInside) : isInside(addresses)
  }
}
