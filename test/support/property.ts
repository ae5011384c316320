import fc from 'fast-check'

const { FUZZ_TIMES, FUZZ_SEED } = process.env

/** `npm test` always tries the same few cases. `npm run fuzz` tries many from a new seed, which a failure names. */
export function holds<T>(property: fc.IRawProperty<T>, runs: number) {
  const seed = FUZZ_SEED ? Number(FUZZ_SEED) : FUZZ_TIMES ? Date.now() % 2 ** 31 : 1
  return fc.assert(property, { seed, numRuns: runs * Number(FUZZ_TIMES ?? 1), includeErrorInReport: true })
}
