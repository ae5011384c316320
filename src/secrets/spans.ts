// The parts of a text that are to be masked.

/** Chosen so that it stays text wherever it is read as YAML. */
export const MASK = '<masked>'

export type Span = [start: number, end: number]

/** The spans in order, with those that touch or overlap merged. */
export function joined(spans: Span[]): Span[] {
  const result: Span[] = []
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = result.at(-1)
    if (last && start <= last[1]) last[1] = Math.max(last[1], end)
    else result.push([start, end])
  }
  return result
}

/** What lies before, between and after the spans. */
export function around(text: string, spans: Span[]): string[] {
  const edges = [0, ...joined(spans).flat(), text.length]
  return Array.from({ length: edges.length / 2 }, (_, at) => text.slice(edges[2 * at], edges[2 * at + 1]))
}

export function masked(text: string, spans: Span[]): string {
  return spans.length === 0 ? text : around(text, spans).join(MASK)
}

export function shifted(spans: Span[], by: number): Span[] {
  return spans.map(([start, end]) => [start + by, end + by])
}

/** The reverse of `around`: the spans between these parts of a text. Null if it is not made of them. */
export function gapsIn(text: string, [head = '', ...rest]: string[]): Span[] | null {
  if (!text.startsWith(head)) return null
  const gaps: Span[] = []
  let from = head.length
  for (const [index, part] of rest.entries()) {
    const at = index === rest.length - 1 ? text.length - part.length : text.indexOf(part, from)
    if (at < from || !text.startsWith(part, at)) return null
    if (at > from) gaps.push([from, at])
    from = at + part.length
  }
  return gaps
}
