import { fileURLToPath } from 'node:url'

/** The path of something that the build puts in `dist`. The agent runs from there, or in a test from its source. */
export function builtFile(name: string): string {
  return fileURLToPath(new URL(import.meta.url.endsWith('.ts') ? `../../dist/${name}` : name, import.meta.url))
}
