import { plural } from '../base/plural.ts'
import type { Revision } from '../protocol/revision.ts'

const ENVIRONMENTS_SHOWN = 5

/** The commits that a job reads, a line for each git remote. */
export function revisionLines(revision: Revision | undefined, showsAll: boolean): string[] {
  return (revision?.remotes ?? []).map(({ name, commits }) => {
    const all = (commits ?? []).toSorted(([a], [b]) => Number(b === 'base') - Number(a === 'base'))
    const shown = all
      .slice(0, showsAll ? undefined : ENVIRONMENTS_SHOWN)
      .map(([env, commit]) => `${env} at ${commit.slice(0, 12)}`)
    const more = all.length > shown.length ? [`and ${plural(all.length - shown.length, 'other')}, which -v lists`] : []
    return `git ${name}: ${[...shown, ...more].join(', ') || (commits ? 'no environment' : 'not fetched')}`
  })
}
