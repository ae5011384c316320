// The secrets that a host has seen. They are kept, since a file holds a password long after the pillar has changed.

import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import type { Settings } from '../config/settings.ts'
import type { Dict } from '../value/value.ts'
import { Digests, SavedDigests } from './digests.ts'
import { secretsIn } from './find.ts'
import { isDistinctive } from './names.ts'
import { urlCredentials } from './patterns.ts'
import { masked } from './spans.ts'

const HOUR_MS = 3_600_000

/** Sent to a minion with its pillar: the secrets that no key gives away, and the master's `secret_keys`. */
export const PillarSecrets = v.object({ secrets: v.array(v.string()), keys: v.array(v.string()) })
export type PillarSecrets = v.InferOutput<typeof PillarSecrets>

export class Memory {
  /** Undefined until there is a secret. */
  digests: Digests | undefined
  /** The `secret_keys` of the master that last gave this host its pillar. */
  masterKeys: string[] = []
  readonly #path: string | null
  #prunedHour = 0

  /** With no path, nothing is stored, and the memory lasts as long as the process. */
  constructor(path: string | null) {
    this.#path = path
    try {
      if (path) this.digests = new Digests(v.parse(SavedDigests, JSON.parse(readFileSync(path, 'utf8'))))
    } catch {
      // A missing or damaged file is no fault: the next pillar supplies the secrets that are in use.
    }
  }

  rememberPillar(pillar: Dict, keys: string[], told?: PillarSecrets): void {
    this.masterKeys = told?.keys ?? []
    this.remember(secretsIn(pillar, [...keys, ...this.masterKeys]).concat(told?.secrets ?? []))
  }

  /** The digests are on the disk when this returns, and so before any of the secrets is written elsewhere. */
  remember(secrets: string[]): void {
    if (secrets.length === 0) return
    const hour = Math.floor(Date.now() / HOUR_MS)
    this.digests ??= new Digests()
    const { digests } = this
    const news = secrets.filter((secret) => (this.#path ? digests.add(secret, hour) : digests.add(secret, hour, asIs)))
    if (news.length === 0) return
    if (this.#prunedHour !== hour) digests.prune(hour - limits.secretDigestsKeptMs / HOUR_MS, hour)
    this.#prunedHour = hour
    if (this.#path) save(this.#path, digests.saved)
  }
}

const asIs = (secret: string) => [secret.trim()].filter(isDistinctive)

function save(path: string, saved: SavedDigests): void {
  const draft = `${path}.${process.pid}`
  try {
    writeFileSync(draft, JSON.stringify(saved), { mode: 0o600 })
    renameSync(draft, path)
  } catch {
    // A full disk, or `muster call --local` with no data directory, must not stop a job. This process still knows them.
    try {
      rmSync(draft, { force: true })
    } catch {}
  }
}

const memories = new Map<string, Memory>()

function memoryAt(name: string, path: string | null): Memory {
  const memory = memories.get(name) ?? new Memory(path)
  memories.set(name, memory)
  return memory
}

/** One memory for each id, since a master's orchestrations have a pillar of their own. */
export function hostMemory({ dataDir, id }: Settings): Memory {
  const path = join(dataDir, `${id}.digests`)
  return memoryAt(path, path)
}

/** The secrets that a master has put into any pillar since it started, so that it can mask them in arguments. */
export function fleetMemory({ dataDir }: Settings): Memory {
  return memoryAt(dataDir, null)
}

/** Masks a log line, which belongs to no job, by every memory of this process. */
export function withoutSecrets(text: string): string {
  const known = [...memories.values()].flatMap(({ digests }) => digests?.find(text) ?? [])
  return masked(text, [...known, ...urlCredentials(text)])
}
