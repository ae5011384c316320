// The fleet: what is wrong with it, and then its map.
import { useMemo } from 'preact/hooks'
import { groupBy } from '../../../base/batches.ts'
import type { Cluster, Fleet, Hub, Matches } from '../wire.ts'
import { Attention } from './attention.tsx'
import { type Cell, Grid, NAMED_MAX, presenceCells } from './grid.tsx'
import { useLive } from './live.ts'
import { Mark, Sign } from './marks.tsx'
import { Panel, Problem, SearchBox } from './parts.tsx'
import { go, linkTo, type Route, useFilters } from './route.ts'
import { counted, HostLink } from './words.tsx'

interface Shown extends Cluster {
  cells: Cell[]
}

export function FleetPage({ fleet, route }: { fleet: Fleet; route: Route }) {
  const [filter, setFilter] = useFilters(route, ['search', 'grain', 'down'])
  const [search, grain, onlyDown] = [filter('search'), filter('grain'), filter('down') !== '']
  const body = { targetType: 'grain', target: grain.trim() }
  const byGrain = useLive<Matches>(grain.includes(':') ? 'matches' : null, { body, delayMs: 200, everyMs: 10_000 })

  const clusters = useMemo(() => {
    const matched = byGrain.data && new Set(byGrain.data.ids)
    const text = search.trim().toLowerCase()
    return fleet.clusters.map((cluster): Shown => {
      const reasons = new Map(cluster.down)
      const placed = [cluster.site, cluster.hub].some((name) => name?.toLowerCase() === text)
      const wanted = (id: string) =>
        (placed || id.toLowerCase().includes(text)) && (matched?.has(id) ?? true) && (!onlyDown || reasons.has(id))
      return { ...cluster, cells: presenceCells(cluster.ids.filter(wanted), reasons) }
    })
  }, [fleet, search, byGrain.data, onlyDown])
  const ids = clusters.flatMap(({ cells }) => cells.map(({ id }) => id))
  const total = clusters.reduce((sum, cluster) => sum + cluster.ids.length, 0)
  const barred = new Set(fleet.barred)
  const filtered = search.trim() !== '' || onlyDown || byGrain.data !== undefined

  return (
    <>
      <h1 class="unseen">Fleet</h1>
      <Attention fleet={fleet} />
      <search class="filters">
        <SearchBox
          label="Search hosts"
          hint="Search hosts, or name a site"
          value={search}
          onChange={(search) => setFilter({ search })}
          onEnter={() => ids.length === 1 && go(linkTo('hosts', ids[0]))}
        />
        <input
          aria-label="Filter by grain"
          placeholder="Grain, such as os:Debian"
          value={grain}
          spellcheck={false}
          onInput={(event) => setFilter({ grain: event.currentTarget.value })}
        />
        <label>
          <input type="checkbox" checked={onlyDown} onChange={() => setFilter({ down: onlyDown ? '' : '1' })} /> Only
          down
        </label>
        <span class="dim" role="status">
          {filtered && `${ids.length.toLocaleString('en')} of `}
          {counted(total, 'host')}
          {grain.trim() !== '' && !grain.includes(':') && '. Write the grain as name:value'}
        </span>
        {filtered && ids.length > 0 && !byGrain.stale && !ids.some((id) => barred.has(id)) && (
          <a href={linkTo('run', undefined, { type: 'list', target: ids.join() })}>Run on these</a>
        )}
      </search>
      <Problem text={byGrain.refusal} />
      <FleetMap hubs={fleet.hubs} clusters={clusters} filtered={filtered} named={ids.length <= NAMED_MAX} />
      {total === 0 && (
        <p class="note">
          There is no host to show. To enrol one, make a token with <code>muster key token</code>.
        </p>
      )}
      {total > 0 && ids.length === 0 && <p class="note">No host matches.</p>}
    </>
  )
}

interface MapProps {
  hubs: Hub[]
  clusters: Shown[]
  filtered: boolean
  named: boolean
}

function FleetMap({ hubs, clusters, filtered, named }: MapProps) {
  const hubsBySite = groupBy(
    hubs.filter(({ role }) => role !== 'master'),
    ({ site }) => site,
  )
  const clustersBySite = groupBy(clusters, ({ site }) => site)
  const sites = [...new Set([...hubsBySite.keys(), ...clustersBySite.keys()])]
    .map((name) => ({ name, own: hubsBySite.get(name) ?? [], clusters: clustersBySite.get(name) ?? [] }))
    .filter((site) => !filtered || site.clusters.some(({ cells }) => cells.length > 0))
  const calm = (site: (typeof sites)[number]): number =>
    site.own.some(({ down }) => down) ? 0 : site.clusters.some(({ down }) => down.length > 0) ? 1 : 2
  sites.sort((a, b) => calm(a) - calm(b) || a.name.localeCompare(b.name))
  return (
    <div class="map">
      <ul class="masters" aria-label="Masters">
        {hubs
          .filter(({ role }) => role === 'master')
          .map((hub) => (
            <li key={hub.id}>
              <HubLine hub={hub} />
            </li>
          ))}
      </ul>
      <div class="sites">
        {sites.map((site) => (
          <Site key={site.name} {...site} hubs={hubs} named={named} />
        ))}
      </div>
    </div>
  )
}

function HubLine({ hub, count }: { hub: Hub; count?: number }) {
  return (
    <div class="hub">
      {hub.down ? <Mark status="down" /> : <Sign status="up" />}
      <HostLink id={hub.id} />
      <span class="dim">
        {hub.role}
        {hub.down ? `, ${hub.down}` : hub.parent ? `, up under ${hub.parent}` : ', up'}
      </span>
      {count !== undefined && <span class="dim count">{counted(count, 'host')}</span>}
    </div>
  )
}

interface SiteProps {
  name: string
  /** The site's own relays and site masters. Its hosts may also be linked to a master of the fleet. */
  own: Hub[]
  hubs: Hub[]
  clusters: Shown[]
  named: boolean
}

function Site({ name, own, hubs, clusters, named }: SiteProps) {
  const down = clusters.reduce((sum, cluster) => sum + cluster.down.length, 0)
  const up = clusters.reduce((sum, cluster) => sum + cluster.ids.length, 0) - down
  const branches = [...new Set([...own.map(({ id }) => id), ...clusters.map(({ hub }) => hub)])]
  const aside = (
    <span class="tally">
      {down > 0 && <Mark status="down" count={down} />}
      {up > 0 && <Mark status="up" count={up} />}
    </span>
  )
  return (
    <Panel
      title={
        <>
          <span class="dim">site</span> {name}
        </>
      }
      aside={aside}
      tone={own.some((hub) => hub.down) ? 'bad' : undefined}
    >
      {branches.map((id) => {
        const hub = hubs.find((each) => each.id === id)
        const cluster = clusters.find((each) => each.hub === id)
        return (
          <div class="branch" key={id}>
            {hub ? (
              <HubLine hub={hub} count={cluster?.ids.length ?? 0} />
            ) : (
              <div class="hub dim">{id ?? 'Not seen linked'}</div>
            )}
            {cluster && cluster.cells.length > 0 && (
              <Grid
                label={`Hosts of ${name}${id ? ` on ${id}` : ''}`}
                cells={cluster.cells}
                named={named}
                onOpen={(host) => go(linkTo('hosts', host))}
              />
            )}
          </div>
        )
      })}
    </Panel>
  )
}
