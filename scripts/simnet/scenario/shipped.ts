import { readdirSync } from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'

const DIRECTORY = fileURLToPath(new URL('../scenarios', import.meta.url))

/** The file of each scenario that comes with muster, by its short name. */
export function shippedScenarios(): Map<string, string> {
  return new Map(readdirSync(DIRECTORY).map((file) => [path.basename(file, '.yaml'), path.join(DIRECTORY, file)]))
}
