/** Text or bytes that lie on the disk. */
export interface LargeString {
  size: number
  isText: boolean
  chunks(): AsyncIterable<Uint8Array>
}

/** Lets a job return more than it holds in memory. */
export interface Spool {
  /** Names a new file, which is deleted when the job ends. */
  scratchPath(): string
  /** Gives an opaque value for the function to return in the place of `part`. */
  placeholder(part: LargeString): Uint8Array
}
