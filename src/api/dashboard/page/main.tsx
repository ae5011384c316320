import { render } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import type { Fleet } from '../wire.ts'
import { type Connection, useConnection } from './connection.ts'
import { FleetPage } from './fleet.tsx'
import { HostPage } from './host.tsx'
import { JobPage } from './job.tsx'
import { JobsPage } from './jobs.tsx'
import { KeysPage } from './keys.tsx'
import { type Live, useLive } from './live.ts'
import { prepareLogout } from './logout.tsx'
import { Awaited } from './parts.tsx'
import { linkTo, type Route, useRoute } from './route.ts'
import { RunPage } from './run.tsx'
import { Ago, counted, utc } from './words.tsx'

function App({ logOut }: { logOut(): void }) {
  const route = useRoute()
  const connection = useConnection()
  const fleet = useLive<Fleet>('fleet')
  const main = useRef<HTMLElement>(null)
  const down = downText(fleet.data)

  useEffect(() => {
    const alarm = connection.state !== 'live' ? '(not live) ' : down ? `(${down}) ` : ''
    document.title = `${alarm}${route.item ?? (route.section || 'fleet')} · muster`
  }, [route, down, connection.state])
  useEffect(() => {
    // Otherwise the focus would stay on a link that has been removed.
    if (route.visit > 0) main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [route])
  useEffect(() => {
    addEventListener('keydown', focusSearch)
    return () => removeEventListener('keydown', focusSearch)
  }, [])

  return (
    <>
      <div class="top">
        <Bar route={route} fleet={fleet.data} connection={connection} logOut={logOut} />
        <Banner connection={connection} />
      </div>
      <main ref={main} tabIndex={-1} class={connection.state === 'live' ? '' : 'stale'}>
        <Page key={route.visit} route={route} fleet={fleet} />
      </main>
    </>
  )
}

function focusSearch(event: KeyboardEvent): void {
  const search = document.querySelector<HTMLInputElement>('input[type=search]')
  if (event.key !== '/' || !search || event.target instanceof HTMLInputElement) return
  event.preventDefault()
  search.focus()
}

/** The fleet page's count of hosts. A master or relay shows only while no host is down, as the bar is narrow. */
function downText(fleet: Fleet | undefined): string {
  const hosts = fleet?.clusters.reduce((sum, { down }) => sum + down.length, 0) ?? 0
  if (hosts > 0) return `${hosts.toLocaleString('en')} down`
  const hubs = fleet?.hubs.filter(({ down }) => down !== null) ?? []
  const masters = hubs.filter(({ role }) => role !== 'relay').length
  return hubs.length === 0 ? '' : `${masters > 0 ? counted(masters, 'master') : counted(hubs.length, 'relay')} down`
}

function Page({ route, fleet }: { route: Route; fleet: Live<Fleet> }) {
  const { section, item, query } = route
  if (section === 'jobs') return item ? <JobPage jid={item} /> : <JobsPage route={route} />
  if (section === 'hosts' && item) return <HostPage id={item} route={route} fleet={fleet.data} />
  if (section === 'run') return <RunPage query={query} fleet={fleet.data} />
  if (section === 'keys') return <KeysPage route={route} />
  return fleet.data ? <FleetPage fleet={fleet.data} route={route} /> : <Awaited live={fleet} />
}

interface BarProps {
  route: Route
  fleet: Fleet | undefined
  connection: Connection
  logOut(): void
}

function Bar({ route, fleet, connection, logOut }: BarProps) {
  const down = downText(fleet)
  const here = route.section === 'hosts' ? '' : route.section
  const tab = (section: string, name: string, badge?: [tone: string, text: string] | false) => (
    <a href={linkTo(section)} aria-current={section === here ? 'page' : undefined}>
      {name} {badge && <span class={`badge ${badge[0]}`}>{badge[1]}</span>}
    </a>
  )
  return (
    <header class="bar">
      <span class="brand">muster</span>
      <nav aria-label="Pages">
        {tab('', 'Fleet', down !== '' && ['bad', down])}
        {tab('jobs', 'Jobs')}
        {fleet?.mayRun && tab('run', 'Run')}
        {fleet &&
          fleet.pendingKeys !== null &&
          tab('keys', 'Keys', !!fleet?.pendingKeys && ['warn', `${fleet.pendingKeys}`])}
      </nav>
      <span class="who">
        <span class={`pulse ${connection.state}`}>{connection.state === 'live' ? 'live' : 'not live'}</span>
        {fleet && <span class="user">{`${fleet.user} on ${fleet.master}`}</span>}
        <button type="button" class="link" onClick={logOut}>
          Log out
        </button>
      </span>
    </header>
  )
}

function Banner({ connection: { state, heardAtMs } }: { connection: Connection }) {
  if (state === 'live') return null
  return (
    <p class="banner">
      <b role="alert">{state === 'lost' ? 'The agent does not answer.' : 'Your session has ended.'}</b> This page shows
      how things were <Ago atMs={heardAtMs} />, at {utc(heardAtMs).slice(11)}.{' '}
      {state === 'lost' ? (
        'Trying again…'
      ) : (
        <button type="button" onClick={() => location.reload()}>
          Log in again
        </button>
      )}
    </p>
  )
}

export function start(): void {
  const root = document.body.appendChild(document.createElement('div'))
  render(<App logOut={prepareLogout(root)} />, root)
}
