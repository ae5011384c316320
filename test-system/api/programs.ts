import { type SpawnSyncOptions, spawnSync } from 'node:child_process'

export function run(program: string, words: string[], options: SpawnSyncOptions = {}) {
  const { status, stdout, stderr, error } = spawnSync(program, words, { timeout: 200_000, ...options })
  if (error) throw error
  return { status, stdout: String(stdout), stderr: String(stderr) }
}
