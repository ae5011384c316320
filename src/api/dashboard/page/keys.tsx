// Keys that wait for an operator.
import { useState } from 'preact/hooks'
import { groupBy } from '../../../base/batches.ts'
import { limits } from '../../../base/limits.ts'
import type { Done, Key, WaitingKey } from '../wire.ts'
import { useLive } from './live.ts'
import { type Action, Awaited, Confirm, Notices, Panel, Problem, SearchBox, Some } from './parts.tsx'
import { type Route, useFilters } from './route.ts'
import { counted } from './words.tsx'

type Change = WaitingKey['actions'][number]
/** `rivals` are the other keys that wait for its id. */
type Row = WaitingKey & { rivals: Key[] }
type Ask = (change: Change, keys: Row[]) => void

const VERBS = { accept: 'Accept', reject: 'Reject' }
const PROBLEMS_SHOWN = 10

const SECTIONS = [
  ['denied', 'Claiming an id that is taken', 'Accepting one revokes the key that holds its id'],
  ['pending', 'Pending', 'Compare the fingerprint with "muster why" on the host'],
  ['rejected', 'Rejected', 'These cannot join'],
] as const

export function KeysPage({ route }: { route: Route }) {
  const [done, setDone] = useState<Done | null>(null)
  const [action, setAction] = useState<Action | null>(null)
  const [filter, setFilter] = useFilters(route, ['search'])
  const live = useLive<WaitingKey[]>('keys', { nudge: action === null })
  const text = filter('search').trim().toLowerCase()
  const found =
    live.data &&
    withRivals(live.data).filter(({ id, fingerprint }) => `${id} ${fingerprint}`.toLowerCase().includes(text))
  const ask: Ask = (change, keys) => {
    setDone(null)
    setAction(keyAction(change, keys, setDone))
  }
  const [summary, ...left] = done?.notices ?? []
  return (
    <>
      <h1>Keys</h1>
      <search class="filters">
        <SearchBox
          label="Search keys"
          hint="Search by id or fingerprint"
          value={filter('search')}
          onChange={(search) => setFilter({ search })}
        />
      </search>
      <Notices texts={summary ? [summary] : []} />
      {left.slice(0, PROBLEMS_SHOWN).map((sentence) => (
        <Problem key={sentence} text={sentence} />
      ))}
      <Problem text={left.length > PROBLEMS_SHOWN ? `And ${left.length - PROBLEMS_SHOWN} more were left.` : null} />
      <Awaited live={live} />
      {found &&
        SECTIONS.map(([state, title, hint]) => {
          const keys = found.filter((key) => key.state === state)
          if (keys.length === 0 && state !== 'pending') return null
          return (
            <Panel
              key={state}
              title={title}
              aside={<span class="dim">{hint}</span>}
              tone={state === 'denied' ? 'bad' : undefined}
            >
              {keys.length === 0 ? <p class="note">No key is pending.</p> : <KeyTable keys={keys} ask={ask} />}
              {state === 'pending' && <AcceptAll keys={keys} ask={ask} />}
            </Panel>
          )
        })}
      {action && <Confirm action={action} onClose={() => setAction(null)} />}
    </>
  )
}

function withRivals(keys: WaitingKey[]): Row[] {
  const waiting = groupBy(
    keys.filter(({ state }) => state !== 'rejected'),
    ({ id }) => id,
  )
  return keys.map((row) => ({ ...row, rivals: waiting.get(row.id)?.filter(({ key }) => key !== row.key) ?? [] }))
}

/** Anyone may claim any id, so "accept all" leaves out the keys that share an id with another. */
function AcceptAll({ keys, ask }: { keys: Row[]; ask: Ask }) {
  const allowed = keys.filter(({ actions }) => actions.includes('accept'))
  const sole = allowed.filter(({ rivals }) => rivals.length === 0)
  const chosen = sole.slice(0, limits.dashboardKeysAtOnce)
  const count = chosen.length.toLocaleString('en')
  const which =
    chosen.length < sole.length
      ? `the first ${count}`
      : chosen.length < keys.length
        ? `the other ${count}`
        : `these ${count}`
  if (keys.length < 2) return null
  return (
    <>
      {sole.length < allowed.length && (
        <p class="note">Keys that claim the same id are not accepted together. Choose one by its fingerprint.</p>
      )}
      {chosen.length > 0 && (
        <button type="button" class="more" onClick={() => ask('accept', chosen)}>
          Accept {which}…
        </button>
      )}
    </>
  )
}

function KeyTable({ keys, ask }: { keys: Row[]; ask: Ask }) {
  return (
    <Some items={keys} step={25}>
      {(shown) => (
        <table class="rows key-rows">
          <thead>
            <tr>
              <th>Id</th>
              <th>Asks to be</th>
              <th>Fingerprint</th>
              <th>
                <span class="unseen">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {shown.map((key) => (
              <tr key={key.key}>
                <td class="id">
                  <b>{key.id}</b>{' '}
                  {key.rivals.length > 0 && key.state !== 'rejected' && (
                    <span class="badge bad">{key.rivals.length + 1} keys</span>
                  )}
                </td>
                <td>{asksToBe(key)}</td>
                <td class="lead">
                  <p class="id fingerprint">{key.fingerprint}</p>
                </td>
                <td class="lead">
                  <div class="actions">
                    {key.actions.map((change) => (
                      <button
                        key={change}
                        type="button"
                        aria-label={`${VERBS[change]} ${key.id}`}
                        onClick={() => ask(change, [key])}
                      >
                        {VERBS[change]}
                      </button>
                    ))}
                  </div>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Some>
  )
}

function asksToBe({ roles, site }: WaitingKey): string {
  return `${roles.join(' and ')} in ${site}`
}

function keyAction(change: Change, keys: Row[], done: Action['done']): Action {
  const verb = VERBS[change]
  const replaced = change === 'accept' ? keys.flatMap(({ holders }) => holders) : []
  const rivals = change === 'accept' ? keys.flatMap((key) => key.rivals) : []
  const shown = [...keys, ...replaced, ...rivals].map(({ key, id, state, roles, site }) => ({
    key,
    id,
    state,
    roles,
    site,
  }))
  return {
    title: `${verb} ${keys.length === 1 ? keys[0]?.id : counted(keys.length, 'key')}?`,
    verb: `${verb} the ${keys.length === 1 ? 'key' : 'keys'}`,
    details: (
      <>
        <pre>{keys.map((key) => `${key.id}, ${key.state}, as ${asksToBe(key)}\n${key.fingerprint}\n`).join('\n')}</pre>
        {replaced.map(({ key, fingerprint }) => (
          <p class="problem" key={key}>
            This revokes the host that has the id now, whose fingerprint is {fingerprint}
          </p>
        ))}
        {rivals.map(({ key, fingerprint }) => (
          <p class="problem" key={key}>
            Another key claims this id, and stays out. Its fingerprint is {fingerprint}
          </p>
        ))}
      </>
    ),
    path: 'keys',
    body: { action: change, keys: keys.map(({ key }) => key), shown },
    done,
  }
}
