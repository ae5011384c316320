// Results, with equal ones grouped. Problems come first and then the rarest, so that the odd host is at the top.
import { useState } from 'preact/hooks'
import { groupBy } from '../../../base/batches.ts'
import type { JobTarget, Result, StateResult } from '../wire.ts'
import type { JobFeed } from './job-feed.ts'
import { useLive } from './live.ts'
import { Mark, WORST_FIRST } from './marks.tsx'
import { Awaited, Panel, Some } from './parts.tsx'
import { counted, HostNames } from './words.tsx'

const OPEN_AT_FIRST = 6
const VERDICTS = ['failed', 'would change', 'changed', 'clean'] as const

interface Source {
  feed: JobFeed
  jid: string
}

export function ResultGroups({ targets, ...source }: Source & { targets: JobTarget[] }) {
  const groups = [...groupBy(targets, ({ outcome, reason, digest }) => `${outcome} ${digest} ${reason}`)]
  const rank = (members: JobTarget[]): number => WORST_FIRST.indexOf(members[0]?.outcome ?? 'ok')
  groups.sort(([, a], [, b]) => rank(a) - rank(b) || a.length - b.length)
  const aside = <span class="dim">{counted(groups.length, 'group')}: problems, then the rarest</span>
  return (
    <Panel title="Results" aside={aside}>
      <Some items={groups} step={20}>
        {(shown) =>
          shown.map(([key, members], index) => (
            <Group key={key} {...source} members={members} prominent={index < OPEN_AT_FIRST} />
          ))
        }
      </Some>
    </Panel>
  )
}

function Group({ members, prominent, ...source }: Source & { members: JobTarget[]; prominent: boolean }) {
  const [chosen, setChosen] = useState<boolean | null>(null)
  const [first] = members
  if (!first) return null
  const open = chosen ?? prominent
  return (
    <article class="group" aria-label={`${members.length} ${first.outcome}`}>
      <div class="group-head">
        <Mark status={first.outcome} count={members.length} />
        <HostNames ids={members.map(({ id }) => id)} />
        {first.digest !== null && (
          <button type="button" class="link" aria-expanded={open} onClick={() => setChosen(!open)}>
            {open ? 'Hide' : 'Show'}
          </button>
        )}
      </div>
      {first.reason && <p class="reason">{first.reason}</p>}
      {first.digest !== null && open && <ResultOf {...source} target={first} />}
    </article>
  )
}

export function ResultOf({ feed, jid, target: { id, digest } }: Source & { target: JobTarget }) {
  const known = feed.results.get(digest ?? '')
  const path = known ? null : `jobs/${jid}/result?id=${encodeURIComponent(id)}`
  const fetched = useLive<Result>(path, { everyMs: null })
  const result = known ?? fetched.data
  if (!result) return <Awaited live={fetched} />
  return (
    <>
      {'states' in result ? (
        <States states={result.states} />
      ) : (
        <pre>{result.text || <i class="dim">no output</i>}</pre>
      )}
      {result.cut && (
        <p class="dim">
          This is not all of it. On a master: <code>muster job show {jid}</code>
        </p>
      )}
    </>
  )
}

function States({ states }: { states: StateResult[] }) {
  const [withClean, setWithClean] = useState(false)
  const byVerdict = groupBy(states, ({ verdict }) => verdict)
  // Within a verdict they stay in the order that they ran, so the first failure is the first seen.
  const shown = VERDICTS.flatMap((verdict) => (verdict !== 'clean' || withClean ? (byVerdict.get(verdict) ?? []) : []))
  return (
    <div class="states">
      <p class="tally">
        <span class="dim">{counted(states.length, 'state')}</span>
        {VERDICTS.map(
          (verdict) =>
            byVerdict.has(verdict) && <Mark key={verdict} status={verdict} count={byVerdict.get(verdict)?.length} />,
        )}
        {byVerdict.has('clean') && (
          <button type="button" class="link" aria-expanded={withClean} onClick={() => setWithClean(!withClean)}>
            {withClean ? 'Hide the clean' : 'Show the clean'}
          </button>
        )}
      </p>
      <Some items={shown} step={25}>
        {(some) => some.map((state) => <State key={`${state.fun} ${state.id} ${state.name}`} state={state} />)}
      </Some>
    </div>
  )
}

function State({ state: { id, fun, name, verdict, comment, changes } }: { state: StateResult }) {
  return (
    <div class="state">
      <div class="group-head">
        <Mark status={verdict} />
        <span class="id">
          <b>{id}</b> <span class="dim">{name === id ? fun : `${fun} ${name}`}</span>
        </span>
      </div>
      {comment && <p class="reason">{comment}</p>}
      {changes && <Changes text={changes} />}
    </div>
  )
}

/** Highlights a diff's lines: those directly below a `@@`, and not the dashes of a list. */
function Changes({ text }: { text: string }) {
  const runs: { kind: string; text: string }[] = []
  let margin: string | null = null
  for (const line of text.split(/(?<=\n)/)) {
    margin = /^( *)@@ /.exec(line)?.[1] ?? (margin !== null && line.startsWith(margin) ? margin : null)
    const sign = margin === null ? '' : line[margin.length]
    const kind = sign === '+' ? 'added' : sign === '-' ? 'removed' : ''
    const last = runs.at(-1)
    if (last?.kind === kind) last.text += line
    else runs.push({ kind, text: line })
  }
  return (
    <pre>
      {runs.map((run, index) => (
        <div key={index} class={run.kind}>
          {run.text}
        </div>
      ))}
    </pre>
  )
}
