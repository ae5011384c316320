// The page's address, after the `#`, so that a link to a job or a host survives a login.
import { useEffect, useState } from 'preact/hooks'

export interface Route {
  section: string
  item: string | undefined
  query: URLSearchParams
  /** Differs at each navigation, even to the same page. */
  visit: number
}

let visits = 0

function current(): Route {
  const [, section = '', item, query] = /^#\/([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(location.hash) ?? []
  // Unlike decodeURIComponent, this does not throw on a broken escape.
  const decoded = item && new URLSearchParams(`item=${item.replaceAll('+', '%2B')}`).get('item')
  return { section, item: decoded || undefined, query: new URLSearchParams(query), visit: visits++ }
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current)
  useEffect(() => {
    const moved = () => setRoute(current())
    addEventListener('hashchange', moved)
    return () => removeEventListener('hashchange', moved)
  }, [])
  return route
}

export function linkTo(section: string, item?: string, query: Record<string, string> = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== '')).toString()
  return `#/${section}${item ? `/${encodeURIComponent(item)}` : ''}${search && `?${search}`}`
}

export function go(link: string): void {
  location.hash = link
}

/** A page's filters, kept in its address, so that Back, a reload and a shared link all find them. */
export function useFilters<Name extends string>({ section, item, query }: Route, names: Name[]) {
  const [filters, setFilters] = useState(() => new Map(names.map((name) => [name, query.get(name) ?? ''])))
  const change = (news: Partial<Record<Name, string>>): void => {
    const next = new Map(names.map((name) => [name, news[name] ?? filters.get(name) ?? '']))
    history.replaceState(null, '', linkTo(section, item, Object.fromEntries(next)))
    setFilters(next)
  }
  return [(name: Name): string => filters.get(name) ?? '', change] as const
}
