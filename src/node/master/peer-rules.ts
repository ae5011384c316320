// Salt's `peer` and `peer_run`: what a minion may ask a master to do. Nothing is allowed unless a rule says so.
import { MusterError } from '../../core/errors.ts'
import { escapeRegex, pythonRegExp } from '../../core/python-regex.ts'
import type { Grant } from '../../core/records.ts'
import type { PeerRule } from '../../core/settings.ts'

/** As in Salt, a pattern need only match the start of the text. */
function matches(pattern: string, text: string): boolean {
  return pythonRegExp(pattern, { anchored: true }).test(text)
}

interface Question {
  section: 'peer' | 'peer_run' | 'mine_get'
  rules: PeerRule[]
  caller: string
  master: string
  fun: string
}

function denial({ section, caller, master, fun }: Question, detail: string): MusterError {
  const rule = `${section}: {'${escapeRegex(caller)}$': ['${escapeRegex(fun)}$']}`
    .replaceAll('\\.', '.')
    .replaceAll('\\-', '-')
  return new MusterError(
    'unavailable',
    `${caller} may not run ${fun}${detail}: no ${section} rule allows it. To allow it, add to the config of master ${master}: ${rule}`,
  )
}

/** The rules that let the caller run the function. Throws, naming the rule that is missing, if there is none. */
export function rulesFor(question: Question): PeerRule[] {
  const { rules, caller, fun } = question
  const found = rules.filter(
    (rule) => matches(rule.caller, caller) && rule.functions.some((pattern) => matches(pattern, fun)),
  )
  if (found.length === 0) throw denial(question, '')
  return found
}

/** Throws unless every one of the minions is covered by a rule. `select` resolves a rule's compound target. */
export async function checkTargets(
  question: Question,
  minions: Grant[],
  select: (expression: string) => Promise<Grant[]>,
): Promise<void> {
  const rules = rulesFor(question)
  if (rules.some(({ targets }) => targets === null)) return
  const selected = await Promise.all(rules.map(({ targets }) => select(targets ?? '')))
  const covered = new Set(selected.flat().map(({ key }) => key))
  const outside = minions.find(({ key }) => !covered.has(key))
  if (outside) throw denial(question, ` on ${outside.id}`)
}
