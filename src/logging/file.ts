import { appendFileSync, existsSync, renameSync, rmSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { messageOf } from '../base/errors.ts'
import type { Log, LogFileSettings } from '../base/log.ts'
import { makeDirectoriesSync } from '../os/files/directories.ts'

/** Opens the file by name for each line, so that rotating or truncating it needs no signal. */
export class LogFile {
  readonly #settings: LogFileSettings
  readonly #warn: Log['warn']
  #failing = false

  constructor(settings: LogFileSettings, warn: Log['warn']) {
    this.#settings = settings
    this.#warn = warn
  }

  write(line: string): void {
    const { path, rotateBytes } = this.#settings
    try {
      const stats = statSync(path, { throwIfNoEntry: false })
      if (!stats) makeDirectoriesSync(dirname(path))
      else if (rotateBytes > 0 && stats.isFile() && stats.size + Buffer.byteLength(line) > rotateBytes) this.#rotate()
      appendFileSync(path, line, { mode: 0o640 })
      this.#failing = false
    } catch (error) {
      if (!this.#failing) this.#warn({ file: path, cause: messageOf(error) }, 'cannot write to the log file')
      this.#failing = true
    }
  }

  #rotate(): void {
    const { path, backups } = this.#settings
    const nameOf = (age: number): string => (age === 0 ? path : `${path}.${age}`)
    let count = 0
    while (count < backups && existsSync(nameOf(count))) count++
    rmSync(nameOf(count), { force: true })
    for (let age = count; age > 0; age--) renameSync(nameOf(age - 1), nameOf(age))
  }
}
