// Salt's `peer` and `peer_run`: what a minion may ask a master to do. Nothing is allowed unless a rule says so.

import { MusterError } from '../../base/errors.ts'
import type { PeerRule } from '../../config/peer-rules.ts'
import type { Permit } from '../../config/permits.ts'
import { fitsArguments } from '../../functions/permit-arguments.ts'
import type { Call } from '../../protocol/job.ts'
import type { Grant } from '../../protocol/records.ts'
import { escapeRegex } from '../../value/python-regex.ts'

interface Question {
  section: 'peer' | 'peer_run' | 'mine_get'
  rules: PeerRule[]
  caller: string
  master: string
  call: Call
}

/** Resolves a rule's compound target. */
type Select = (expression: string) => Promise<Grant[]>

function denial({ section, caller, master, call: { fun } }: Question, detail: string): MusterError {
  const rule = `${section}: {'${escapeRegex(caller)}': ['${escapeRegex(fun).replaceAll('\\.', '.')}']}`
  return new MusterError(
    'unavailable',
    `${caller} may not run ${fun}${detail}: no ${section} rule allows it. To allow it, add to the config of master ${master}: ${rule.replaceAll('\\-', '-')}`,
  )
}

export function permitsOf(rules: PeerRule[], caller: string): Permit[] {
  return rules.filter((rule) => rule.caller.test(caller)).flatMap(({ permits }) => permits)
}

/** The permits that allow the call. If there are none, throws and names the rule that is missing. */
export function rulesFor(question: Question): Permit[] {
  const { section, rules, caller, master, call } = question
  const giving = permitsOf(rules, caller).filter(({ pattern }) => pattern.test(call.fun))
  if (giving.length === 0) throw denial(question, '')
  const found = giving.filter((permit) => fitsArguments(permit, call))
  if (found.length > 0) return found
  throw new MusterError(
    'unavailable',
    `${caller} may not run ${call.fun}: no ${section} rule of master ${master} allows these arguments.`,
  )
}

/** The minions on which any of the permits holds, or null for all. */
export async function coveredBy(permits: Permit[], select: Select): Promise<Grant[] | null> {
  const targets = permits.flatMap(({ scope }) => (scope.type === 'minion' && scope.targets) || [])
  if (targets.length < permits.length || targets.includes('*')) return null
  return [...new Set((await Promise.all([...new Set(targets)].map(select))).flat())]
}

/** Throws unless every one of the minions is covered by a rule. */
export async function checkTargets(question: Question, minions: Grant[], select: Select): Promise<void> {
  const covered = await coveredBy(rulesFor(question), select)
  if (!covered) return
  const keys = new Set(covered.map(({ key }) => key))
  const outside = minions.find(({ key }) => !keys.has(key))
  if (outside) throw denial(question, ` on ${outside.id}`)
}
