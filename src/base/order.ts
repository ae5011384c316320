// The order of ids and names: JavaScript's own, which is the same in every locale.

export function byCodeUnit(a: string, b: string): number {
  return a < b ? -1 : Number(a > b)
}

export function inIdOrder(a: { id: string }, b: { id: string }): number {
  return byCodeUnit(a.id, b.id)
}
