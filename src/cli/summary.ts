// What is said about a job once its results have been printed.

import { foldIds } from '../base/id-ranges.ts'
import { plural } from '../base/plural.ts'
import type { TargetView } from '../protocol/control/views.ts'
import { countOutcomes } from '../protocol/outcome.ts'
import { OUTCOME_COLOURS, type Paint } from './output/colour.ts'
import { inertLine } from './output/inert.ts'
import { formatCounts, OUTCOME_ORDER } from './tally.ts'

// These bounds make the summary fit a screen. `-v` lifts them.
const CAUSES_SHOWN = 8
const NAMES_SHOWN = 6
const REASON_SHOWN_CHARS = 240

type Cause = [TargetView, ...TargetView[]]

/** Targets with one outcome, site and reason, the commonest first. */
export function groupByCause(targets: TargetView[]): Cause[] {
  const causes = new Map<string, Cause>()
  for (const target of targets) {
    const key = `${target.outcome} ${target.site} ${target.reason}`
    const cause = causes.get(key)
    if (cause) cause.push(target)
    else causes.set(key, [target])
  }
  return [...causes.values()].sort((a, b) => b.length - a.length)
}

/** A line of counts, then a line for each cause of trouble. `about` names the job. */
export function summarise(targets: TargetView[], about: string, verbose: boolean, paint: Paint): string {
  const counts = formatCounts(countOutcomes(targets), (outcome, text) => paint(OUTCOME_COLOURS[outcome], text))
  const lines = [`${plural(targets.length, 'target')}: ${counts} ${paint('dim', `(${about})`)}`]
  const manySites = targets.some(({ site }) => site !== null && site !== 'default')
  const causes = groupByCause(targets.filter(({ outcome }) => outcome !== 'ok'))
  for (const outcome of OUTCOME_ORDER) {
    const line = (count: number, text: string) => `  ${paint(OUTCOME_COLOURS[outcome], `${count} ${outcome}`)}${text}`
    const own = causes.filter(([first]) => first.outcome === outcome)
    const rest = verbose ? [] : own.splice(CAUSES_SHOWN).flat()
    for (const cause of own) {
      const [{ site, reason }] = cause
      const place = manySites && site !== null ? ` in ${site}` : ''
      const why = reason ? `: ${verbose ? reason : shorten(reason)}` : ''
      lines.push(line(cause.length, inertLine(`${place}${why} [${names(cause, verbose)}]`)))
    }
    if (rest.length > 0) lines.push(line(rest.length, inertLine(` for other reasons, which -v lists [${names(rest)}]`)))
  }
  return `${lines.join('\n')}\n`
}

function shorten(reason: string): string {
  return reason.length > REASON_SHOWN_CHARS ? `${reason.slice(0, REASON_SHOWN_CHARS)}...` : reason
}

function names(targets: TargetView[], all = false): string {
  const folded = foldIds(targets.map(({ id }) => id))
  return (all || folded.length <= NAMES_SHOWN ? folded : [...folded.slice(0, NAMES_SHOWN), '...']).join(', ')
}

/** The block of `salt --summary`, which scripts read. */
export function saltSummary(targets: TargetView[], verbose: boolean): string {
  const rule = '-'.repeat(43)
  const ids = (test: (target: TargetView) => boolean) => targets.filter(test).map(({ id }) => inertLine(id))
  const returned = ids(({ outcome }) => outcome === 'ok' || outcome === 'failed')
  const failed = ids(({ outcome }) => outcome === 'failed')
  const lists = {
    'not connected': ids(({ outcome }) => outcome === 'offline'),
    'not responding': ids(({ outcome }) => !['ok', 'failed', 'offline'].includes(outcome)),
    'with failures': failed,
  }
  const named = Object.entries(lists).filter(([, list]) => verbose && list.length > 0)
  return [
    ...['', '', rule, 'Summary', rule],
    `# of minions targeted: ${targets.length}`,
    `# of minions returned: ${returned.length}`,
    `# of minions that did not return: ${targets.length - returned.length}`,
    `# of minions with errors: ${failed.length}`,
    ...named.map(([label, list]) => `Minions ${label}: ${list.join(' ')}`),
    `${rule}\n`,
  ].join('\n')
}
