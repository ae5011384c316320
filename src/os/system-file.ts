import { readFile } from 'node:fs/promises'

/** A system file's text, trimmed. Empty if this host lacks it or keeps it from the agent. */
export async function readSystemFile(path: string): Promise<string> {
  return (await readFile(path, 'utf8').catch(() => '')).trim()
}
