// Keys that wait for an operator.
import { useState } from 'preact/hooks'
import type { Done, WaitingKey } from '../wire.ts'
import { useLive } from './live.ts'
import { type Action, Awaited, Confirm, Notices, Panel, SearchBox, Some } from './parts.tsx'
import { counted } from './words.tsx'

type Change = 'accept' | 'reject'

const SECTIONS = [
  ['denied', 'Claiming an id that is taken', 'Accepting one revokes the key that holds its id'],
  ['pending', 'Pending', 'Compare the fingerprint with "muster why" on the host'],
  ['rejected', 'Rejected', 'These cannot join'],
] as const

export function KeysPage() {
  const [done, setDone] = useState<Done | null>(null)
  const [action, setAction] = useState<Action | null>(null)
  const [search, setSearch] = useState('')
  const live = useLive<WaitingKey[]>('keys', { nudge: done })
  const text = search.trim().toLowerCase()
  const found = live.data?.filter(({ id, fingerprint }) => `${id} ${fingerprint}`.toLowerCase().includes(text))
  const ask = (change: Change, keys: WaitingKey[]) => setAction(keyAction(change, keys, setDone))
  return (
    <>
      <h1>Keys</h1>
      <search class="filters">
        <SearchBox label="Search keys" hint="Search by id or fingerprint" value={search} onChange={setSearch} />
      </search>
      <Notices texts={done?.notices ?? []} />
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
              {state === 'pending' && keys.length > 1 && (
                <button type="button" class="more" onClick={() => ask('accept', keys)}>
                  Accept these {keys.length}…
                </button>
              )}
            </Panel>
          )
        })}
      {action && <Confirm action={action} onClose={() => setAction(null)} />}
    </>
  )
}

function KeyTable({ keys, ask }: { keys: WaitingKey[]; ask(change: Change, keys: WaitingKey[]): void }) {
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
                  <b>{key.id}</b>
                </td>
                <td>{asksToBe(key)}</td>
                <td class="lead">
                  <p class="id fingerprint">{key.fingerprint}</p>
                </td>
                <td class="lead">
                  <div class="actions">
                    <button type="button" aria-label={`Accept ${key.id}`} onClick={() => ask('accept', [key])}>
                      Accept
                    </button>
                    {key.state !== 'rejected' && (
                      <button type="button" aria-label={`Reject ${key.id}`} onClick={() => ask('reject', [key])}>
                        Reject
                      </button>
                    )}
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

function keyAction(change: Change, keys: WaitingKey[], done: Action['done']): Action {
  const verb = change === 'accept' ? 'Accept' : 'Reject'
  const replaced = change === 'accept' ? keys.flatMap(({ holder }) => holder ?? []) : []
  return {
    title: `${verb} ${keys.length === 1 ? keys[0]?.id : counted(keys.length, 'key')}?`,
    verb: `${verb} the ${keys.length === 1 ? 'key' : 'keys'}`,
    details: (
      <>
        <pre>{keys.map((key) => `${key.id}, as ${asksToBe(key)}\n${key.fingerprint}\n`).join('\n')}</pre>
        {replaced.map(({ key, fingerprint }) => (
          <p class="problem" key={key}>
            This revokes the host that has the id now, whose fingerprint is {fingerprint}
          </p>
        ))}
      </>
    ),
    path: 'keys',
    body: { action: change, keys: keys.map(({ key }) => key), replacing: replaced.map(({ key }) => key) },
    done,
  }
}
