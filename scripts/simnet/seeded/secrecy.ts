// Words that only a job's targets and its masters may see.

export const ARGUMENT = 'a secret argument'
export const RESULT = 'a secret result'
export const OUTPUT = 'a secret line\n'

export function holds(bytes: Uint8Array, words: string): boolean {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes(words)
}

/** What a relay can read in these bytes, if it is one of those. */
export function revealed(bytes: Uint8Array): string | undefined {
  return holds(bytes, 'a secret') ? [ARGUMENT, RESULT, OUTPUT].find((words) => holds(bytes, words)) : undefined
}
