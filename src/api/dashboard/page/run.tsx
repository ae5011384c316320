// Runs a job, once its hosts and its function's help have been shown.
import { useEffect, useMemo, useState } from 'preact/hooks'
import type { Fleet, FunctionHelp, Matches, RunForm, Verdict } from '../wire.ts'
import { Grid, NAMED_MAX, presenceCells } from './grid.tsx'
import { type Live, useLive } from './live.ts'
import { Mark } from './marks.tsx'
import { type Action, Confirm, Notices, Panel, Problem } from './parts.tsx'
import { go, linkTo } from './route.ts'
import { type Draft, useDraft } from './run-draft.ts'
import { counted, HostNames, JobLink } from './words.tsx'

const TARGET_TYPES = new Map([
  ['glob', ['Glob', 'web*']],
  ['list', ['List', 'web1,db1']],
  ['grain', ['Grain', 'os:Debian']],
  ['pillar', ['Pillar', 'env:prod']],
  ['compound', ['Compound', 'G@role:web and not web1']],
  ['nodegroup', ['Nodegroup', 'databases']],
  ['pcre', ['Regex', 'web\\d+']],
  ['grain_pcre', ['Grain regex', 'os:(Debian|Ubuntu)']],
  ['pillar_pcre', ['Pillar regex', 'env:(prod|stage)']],
  ['ipcidr', ['Subnet', '10.0.0.0/24']],
])

const OPTIONS = [
  ['batch', 'At a time', 'all; or 10, 25%'],
  ['siteBatch', 'In each site', 'all; or 10, 25%'],
  ['canary', 'Canaries first', 'none; or 2'],
  ['batchWait', 'Wait between hosts', 'no; or 30s'],
  ['maxFail', 'Stop past this many failures', 'never'],
  ['timeout', 'Start within', 'as configured; or 30s'],
  ['deliverWithin', 'Hold for down hosts', 'no; or 1h'],
  ['site', 'Only in site', 'any; or east'],
] as const

/** The options that the confirmation lists itself. The master describes the others, as the job's pace. */
const SPELLED_OUT = new Set(['timeout', 'deliverWithin', 'site'])

export function RunPage({ query, fleet }: { query: URLSearchParams; fleet: Fleet | undefined }) {
  const [{ form, from }, setDraft] = useDraft(query)
  const [hasOptions] = useState(() => OPTIONS.some(([name]) => form[name] !== ''))
  const [action, setAction] = useState<Action | null>(null)
  const [dialogs, setDialogs] = useState(0)
  /** The form was submitted. The dialog opens once the master has answered for the form's present content. */
  const [wanted, setWanted] = useState(false)
  // `dialogs` changes the body, which forces a new request, so that hosts that were just refused are not offered.
  const body = { targetType: form.targetType, target: form.target.trim(), site: form.site.trim(), dialogs }
  // To match by pillar, the master compiles every host's. So wait for the typing to end, and seldom ask again.
  const byPillar =
    body.targetType.startsWith('pillar') || (body.targetType === 'compound' && /\b[IJ]\W?@/.test(body.target))
  const pace = byPillar ? { delayMs: 800, everyMs: 60_000 } : { delayMs: 200, everyMs: 5000 }
  const matches = useLive<Matches>(body.target ? 'matches' : null, { body, ...pace })
  const functions = useLive<FunctionHelp[]>('functions', { everyMs: null }).data
  const ids = (!matches.stale && matches.data?.ids) || []
  const isFilled = body.target !== '' && form.fun.trim() !== ''
  const check = { body: { ...form, hostCount: ids.length, dialogs }, ...pace, delayMs: pace.delayMs + 200 }
  const verdict = useLive<Verdict>(isFilled && !matches.stale ? 'check' : null, check)
  const { refusal, hint, pace: paceText } = (!verdict.stale && verdict.data) || {}
  const isChecked = !matches.stale && !verdict.stale
  const ready = ids.length > 0 && refusal === null

  const change = (news: Partial<RunForm>): void => {
    setWanted(false)
    setDraft((old) => ({ ...old, form: { ...old.form, ...news } }))
  }
  const field = (name: keyof RunForm) => ({
    value: form[name],
    spellcheck: false,
    autocomplete: 'off',
    onInput: ({ currentTarget: { value } }: { currentTarget: { value: string } }) => change({ [name]: value }),
  })
  const submit = (event: Event): void => {
    event.preventDefault()
    setWanted(true)
  }
  useEffect(() => {
    if (!wanted || !isChecked) return
    setWanted(false)
    if (ready && matches.data) setAction(runAction(form, matches.data, paceText, hint?.text, fleet))
  }, [wanted, isChecked])
  const close = (): void => {
    setAction(null)
    setDialogs(dialogs + 1)
  }

  return (
    <>
      <h1>Run a job</h1>
      {from && <Origin from={from} />}
      <div class="run">
        <form class="panel body" onSubmit={submit}>
          <div class="pair">
            <label>
              Match by
              <select {...field('targetType')}>
                {[...TARGET_TYPES].map(([type, [name]]) => (
                  <option key={type} value={type}>
                    {name}
                  </option>
                ))}
              </select>
            </label>
            <label>
              Target{' '}
              <input class="id" required placeholder={TARGET_TYPES.get(form.targetType)?.[1]} {...field('target')} />
            </label>
          </div>
          <label>
            Function <input class="id" required list="functions" placeholder="cmd.run" {...field('fun')} />
          </label>
          <datalist id="functions">
            {functions?.map(({ name }) => (
              <option key={name} value={name} />
            ))}
          </datalist>
          <label>
            Arguments, quoted as in a shell <input class="id" placeholder="'uptime -p' timeout=30" {...field('args')} />
          </label>
          {hint && (
            <div class="notices" role="status">
              <p>
                {hint.text}{' '}
                {hint.args === null ? (
                  'Put quotes around all of it.'
                ) : (
                  <button type="button" class="link wrap" onClick={() => change({ args: hint.args ?? form.args })}>
                    Add the quotes: <span class="id">{hint.args}</span>
                  </button>
                )}
              </p>
            </div>
          )}
          <details open={hasOptions}>
            <summary>Rollout and deadlines</summary>
            <div class="options">
              {OPTIONS.map(([name, label, hint]) => (
                <label key={name}>
                  {label} <input placeholder={hint} {...field(name)} />
                </label>
              ))}
            </div>
          </details>
          <Problem text={refusal === matches.refusal ? null : (refusal ?? verdict.refusal)} />
          <button type="submit" class="primary" aria-disabled={!ready}>
            {ids.length > 0 && !refusal ? `Run on ${counted(ids.length, 'host')}…` : 'Run…'}
          </button>
        </form>
        <Help fun={form.fun.trim()} functions={functions} />
        <Matched matches={matches} fleet={fleet} asked={body.target !== ''} />
      </div>
      {action && <Confirm action={action} onClose={close} />}
    </>
  )
}

function Origin({ from: { jid, targetCount, wasTest } }: { from: NonNullable<Draft['from']> }) {
  return (
    <p class="dim">
      Filled in from job <JobLink jid={jid} />, which had {counted(targetCount, 'target')}.{' '}
      {wasTest && <b>That was a test. This one makes the changes.</b>}
    </p>
  )
}

function downReasons(fleet: Fleet | undefined): Map<string, string> {
  return new Map(fleet?.clusters.flatMap(({ down }) => down))
}

function runAction(
  form: RunForm,
  { ids, digest }: Matches,
  pace: string | undefined,
  hint: string | undefined,
  fleet: Fleet | undefined,
): Action {
  const reasons = downReasons(fleet)
  const down = ids.filter((id) => reasons.has(id))
  const options = OPTIONS.flatMap(([name, label]) =>
    SPELLED_OUT.has(name) && form[name].trim() ? `${label}: ${form[name]}.` : [],
  )
  return {
    title: `Run on ${counted(ids.length, 'host')}?`,
    verb: 'Run the job',
    details: (
      <>
        <pre>{`${form.fun} ${form.args}`}</pre>
        <Problem text={hint} />
        <p>
          <HostNames ids={ids} />
        </p>
        {down.length > 0 && (
          <p>
            <Mark status="down" count={down.length} /> <HostNames ids={down} />{' '}
            <span class="dim">A host that is back in time gets the job.</span>
          </p>
        )}
        <p class="dim">{[pace, ...options].join(' ')}</p>
      </>
    ),
    path: 'jobs',
    body: { ...form, shownHosts: digest },
    done: ({ jid }) => go(linkTo('jobs', jid ?? undefined)),
  }
}

function Help({ fun, functions }: { fun: string; functions: FunctionHelp[] | undefined }) {
  const found = functions?.find(({ name }) => name === fun)
  const near = functions?.filter(({ name }) => name.includes(fun)).map(({ name }) => name) ?? []
  return (
    <Panel title={found ? <span class="id">{fun}</span> : 'Help'}>
      {found && <pre class="help">{found.help}</pre>}
      {fun === '' && <p class="note">Type a function to see what it does and takes.</p>}
      {fun !== '' && !found && functions && (
        <p class="note">
          {near.length > 0
            ? near.slice(0, 40).join(', ')
            : `${fun} is not among the built-in functions that you may run. A plug-in's runs on the hosts that have it.`}
        </p>
      )}
    </Panel>
  )
}

function Matched({ matches, fleet, asked }: { matches: Live<Matches>; fleet: Fleet | undefined; asked: boolean }) {
  const cells = useMemo(() => {
    const reasons = downReasons(fleet)
    const downFirst = (a: string, b: string): number => Number(reasons.has(b)) - Number(reasons.has(a))
    return presenceCells(matches.data?.ids.toSorted(downFirst) ?? [], reasons)
  }, [matches.data, fleet])
  const down = cells.filter(({ status }) => status === 'down').length
  const aside = (
    <span class="tally" role="status">
      {down > 0 && <Mark status="down" count={down} />}
      {cells.length > down && <Mark status="up" count={cells.length - down} />}
    </span>
  )
  return (
    <Panel title="Matched hosts" aside={aside}>
      <div class={matches.stale ? 'branch stale' : 'branch'}>
        {!asked && <p class="dim">Type a target to see its hosts. Nothing is sent to them.</p>}
        <Problem text={matches.refusal} />
        <Notices texts={matches.data?.notices.slice(0, 5) ?? []} />
        {matches.data?.ids.length === 0 && <p class="dim">No host matches.</p>}
        {cells.length > 0 && (
          <Grid
            label="Matched hosts"
            cells={cells}
            named={cells.length <= NAMED_MAX}
            onOpen={(id) => open(linkTo('hosts', id))}
          />
        )}
      </div>
    </Panel>
  )
}
