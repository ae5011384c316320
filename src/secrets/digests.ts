// Recognises secrets in a text without holding them: it keeps a salted hash and the length of each spelling.
import { createHash, randomBytes } from 'node:crypto'
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { Count } from '../protocol/names.ts'
import type { Span } from './spans.ts'
import { spellingsOf } from './spellings.ts'

/** An anchor is a 16-bit hash of a secret's first characters. Only where one matches is a full hash computed. */
const ANCHOR_CHARS = 4
const ANCHORS = 2 ** 16
const DIGEST_BYTES = 12
const VERDICTS_MAX = 10_000

const Entry = v.tuple([v.string(), v.object({ anchor: Count, length: Count, seenHour: Count })])
export const SavedDigests = v.object({ salt: v.string(), entries: v.array(Entry) })
export type SavedDigests = v.InferOutput<typeof SavedDigests>
type Entry = v.InferOutput<typeof Entry>[1]

const roll = (window: number, code: number) => (window << 8) | (code & 0xff)
const anchorOf = (window: number) => Math.imul(window, 0x9e3779b1) >>> 16

/** Short secrets and numbers match only as whole words, or they would be found inside other words and numbers. */
function standsAlone(text: string, start: number, end: number): boolean {
  const isNumber = end - start < 2 * limits.secretLineMinChars && /^\d+$/.test(text.slice(start, end))
  if (!isNumber && end - start >= limits.secretLineMinChars) return true
  const [before, after] = [text.slice(Math.max(0, start - 2), start), text.slice(end, end + 1)]
  // A flag such as -p, or an escape such as \n, is no part of the word.
  return !/[A-Za-z0-9]/.test(after) && (!/[A-Za-z0-9]$/.test(before) || /^[-\\][a-z]$/.test(before))
}

export class Digests {
  readonly #salt: string
  readonly #entries: Map<string, Entry>
  readonly #lengths = new Map<number, Set<number>>()
  readonly #anchors = new Uint8Array(ANCHORS / 8)
  /** The digests of the secrets that were added in this hour, whose spellings need not be computed again. */
  #fresh = { hour: 0, digests: new Set<string>() }

  constructor(saved?: SavedDigests) {
    this.#salt = saved?.salt ?? randomBytes(16).toString('base64')
    this.#entries = new Map(saved?.entries)
    this.#index()
  }

  get size(): number {
    return this.#entries.size
  }

  get saved(): SavedDigests {
    return { salt: this.#salt, entries: [...this.#entries] }
  }

  /** Adds a secret in all its spellings. False if that changes nothing. */
  add(secret: string, hour = 0, spell: (secret: string) => Iterable<string> = spellingsOf): boolean {
    if (this.#fresh.hour !== hour || this.#fresh.digests.size >= limits.secretDigestsMax)
      this.#fresh = { hour, digests: new Set() }
    const digest = this.#digest(secret)
    if (this.#fresh.digests.has(digest)) return false
    this.#fresh.digests.add(digest)
    for (const text of spell(secret)) {
      let window = 0
      for (let at = 0; at < ANCHOR_CHARS; at++) window = roll(window, text.charCodeAt(at))
      const entry = { anchor: anchorOf(window), length: text.length, seenHour: hour }
      this.#entries.set(this.#digest(text), entry)
      this.#note(entry)
    }
    return true
  }

  /** Drops secrets last seen before `oldestHour`. Over the limit, also drops the oldest seen before `hour`. */
  prune(oldestHour: number, hour: number): void {
    const byAge = [...this.#entries].sort(([, a], [, b]) => a.seenHour - b.seenHour)
    for (const [digest, { seenHour }] of byAge) {
      if (seenHour >= oldestHour && (this.size <= limits.secretDigestsMax || seenHour >= hour)) break
      this.#entries.delete(digest)
    }
    if (this.size < byAge.length) this.#index()
  }

  find(text: string): Span[] {
    const spans: Span[] = []
    // Output repeats itself, and a hash costs far more than a look-up.
    const verdicts = new Map<string, boolean>()
    this.#eachCandidate(text, (start, end) => {
      if (end > text.length) return
      const part = text.slice(start, end)
      const isSecret = verdicts.get(part) ?? this.#entries.has(this.#digest(part))
      if (verdicts.size < VERDICTS_MAX) verdicts.set(part, isSecret)
      if (isSecret && standsAlone(text, start, end)) spans.push([start, end])
    })
    return spans
  }

  /** The first offset at which a secret may have begun that more text would complete. */
  openFrom(text: string): number {
    let from = Math.max(0, text.length - ANCHOR_CHARS + 1)
    this.#eachCandidate(text, (start, end) => {
      if (end >= text.length) from = Math.min(from, start)
    })
    return from
  }

  #eachCandidate(text: string, visit: (start: number, end: number) => void): void {
    const anchors = this.#anchors
    for (let at = 0, window = 0; at < text.length; at++) {
      window = roll(window, text.charCodeAt(at))
      const anchor = anchorOf(window)
      if (((anchors[anchor >> 3] ?? 0) & (1 << (anchor & 7))) === 0) continue
      const start = at + 1 - ANCHOR_CHARS
      if (start >= 0) for (const length of this.#lengths.get(anchor) ?? []) visit(start, start + length)
    }
  }

  #digest(text: string): string {
    return createHash('sha256').update(this.#salt).update(text).digest().toString('base64', 0, DIGEST_BYTES)
  }

  #index(): void {
    this.#lengths.clear()
    this.#anchors.fill(0)
    for (const entry of this.#entries.values()) this.#note(entry)
  }

  #note({ anchor, length }: Entry): void {
    this.#lengths.set(anchor, (this.#lengths.get(anchor) ?? new Set<number>()).add(length))
    this.#anchors[anchor >> 3] = (this.#anchors[anchor >> 3] ?? 0) | (1 << (anchor & 7))
  }
}
