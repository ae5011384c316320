import { byCodeUnit } from './order.ts'

/** Fewer consecutive ids than this are as easy to read in full, and can then be searched for. */
const FOLD_FROM = 5

interface Run {
  before: string
  after: string
  /** As written, with any leading zeros. Empty for an id with no number. */
  numbers: string[]
}

/** Sorts ids, and writes a run such as web01 to web40 as `web[01-40]`. */
export function foldIds(ids: string[]): string[] {
  // An id counts by the last number of its first label that has one, as in `web12.dc1.example.com`.
  const parts = ids.map((id) => {
    const [, before = id, digits = '', after = ''] = /^(.*?)(\d{1,9})([^\d.]*(?:\..*)?)$/.exec(id) ?? []
    return { before, digits, after }
  })
  parts.sort(
    (a, b) => byCodeUnit(a.before, b.before) || byCodeUnit(a.after, b.after) || Number(a.digits) - Number(b.digits),
  )
  const runs: Run[] = []
  for (const { before, digits, after } of parts) {
    const run = runs.at(-1)
    if (run?.before === before && run.after === after && follows(run.numbers.at(-1), digits)) run.numbers.push(digits)
    else runs.push({ before, after, numbers: [digits] })
  }
  return runs.flatMap(({ before, after, numbers }) =>
    numbers.length < FOLD_FROM
      ? numbers.map((digits) => before + digits + after)
      : `${before}[${numbers[0]}-${numbers.at(-1)}]${after}`,
  )
}

function follows(previous: string | undefined, digits: string): boolean {
  return !!previous && String(Number(previous) + 1).padStart(previous.length, '0') === digits
}
