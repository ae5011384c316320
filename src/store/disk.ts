/** A null value deletes the key. */
export interface Write {
  key: string
  value: Uint8Array | null
}

export interface Scan {
  prefix: string
  /** Starts past this key, which includes the prefix. */
  after?: string
  reverse?: boolean
}

/** An ordered key-value store. LevelDB is the real one, and the seeded simulation has its own. */
export interface Disk {
  getMany(keys: string[]): Promise<(Uint8Array | undefined)[]>
  /** Yields pages of entries, each of a bounded size. */
  scan(range: Scan): AsyncIterable<[string, Uint8Array][]>
  /** All or nothing, one at a time. With `sync`, this write and every earlier one survive a power cut. */
  write(writes: Write[], sync: boolean): Promise<void>
  /** Rewrites the files that hold these keys, so that deleted and replaced values are gone from the disk. */
  compact?(prefix: string): Promise<void>
}
