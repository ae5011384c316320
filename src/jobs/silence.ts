import { limits } from '../base/limits.ts'
import type { BacklogOf } from '../inventory/backlogs.ts'
import type { Key } from '../protocol/names.ts'

/** A target that was sent the job, and has not been heard. */
export interface Unheard {
  key: Key
  row: { dueMs: number | null }
  tries: number
  offeredAtMs: number
  /** Past the deadline: whether the target's route was found backed up, and when the job was then last resent. */
  heldUp: boolean
  lastCallMs: number | null
}

/** While reports keep coming, the silent targets are most likely only behind in the queue. */
export const QUIET_MS = 500
/** Many answers at once take longer to begin, and sending the job again to all would delay them further. */
export const QUIET_MS_PER_SILENT = 2
/** However many are silent, answers that have ceased for this long are not about to go on. */
const QUIET_MAX_MS = 5000
/** How soon a backlog is looked at again. Each look goes through every target, so large jobs look less often. */
const LOOK_MS = 50
const LOOK_MS_PER_SILENT = 0.02

/** Tells the targets of one job that have not answered from those whose answers have yet to be read. */
export class Silence {
  readonly #backlogOf: BacklogOf
  readonly #timeoutMs: number
  /** Targets that were sent the job together, by their `dueMs`: how many are unheard, and when one last answered. */
  readonly #waves = new Map<number | null, { silent: number; stirredAtMs: number }>()

  constructor(backlogOf: BacklogOf, timeoutMs: number) {
    this.#backlogOf = backlogOf
    this.#timeoutMs = timeoutMs
  }

  add(dueMs: number | null, nowMs: number): void {
    const wave = this.#waves.get(dueMs)
    if (wave) wave.silent++
    else this.#waves.set(dueMs, { silent: 1, stirredAtMs: nowMs })
  }

  heard(dueMs: number | null, nowMs: number): void {
    const wave = this.#waves.get(dueMs)
    if (wave) wave.stirredAtMs = nowMs
  }

  remove(dueMs: number | null): void {
    const wave = this.#waves.get(dueMs)
    if (wave && --wave.silent === 0) this.#waves.delete(dueMs)
  }

  /**
   * For a target that is past its deadline: when to look again, and whether to send it the job once more. Null if it
   * is really silent: its fellows' answers have ceased, and all that was on its way has been read.
   */
  reprieve(target: Unheard, dueAtMs: number, nowMs: number): { untilMs: number; resend?: boolean } | null {
    const wave = this.#waves.get(target.row.dueMs)
    if (!wave || nowMs >= dueAtMs + limits.unreadMaxMs) return null
    const quietMs = Math.min(QUIET_MS + QUIET_MS_PER_SILENT * wave.silent, QUIET_MAX_MS)
    const sinceMs = Math.max(dueAtMs, Math.max(wave.stirredAtMs, target.lastCallMs ?? 0) + quietMs)
    if (nowMs < sinceMs) return { untilMs: sinceMs }
    const backlog = this.#backlogOf(target.key, sinceMs, this.#timeoutMs)
    if (backlog === 'dead') return null
    if (backlog !== 'read') {
      target.heldUp ||= backlog === 'shed' || (target.lastCallMs === null && nowMs - sinceMs > QUIET_MS)
      return { untilMs: nowMs + LOOK_MS + LOOK_MS_PER_SILENT * wave.silent }
    }
    // Under load, the target's envelope may have come late or not at all, or its answer may have been dropped.
    if (!target.heldUp && target.tries > 1 && target.offeredAtMs >= wave.stirredAtMs) return null
    target.heldUp = false
    target.lastCallMs = nowMs
    return { untilMs: nowMs + quietMs, resend: true }
  }
}
