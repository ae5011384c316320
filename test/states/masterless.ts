// A masterless host in a temporary directory, with a state tree and a pillar that the test writes.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { minion } from '../modules/minion.ts'

export interface Result {
  __id__: string
  result: boolean | null
  comment: string
  changes: Record<string, unknown>
  warnings?: string[]
}

export function writeFiles(root: string, files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), text.replaceAll('$DIR', root))
  }
}

/** `id`, then `*` if it changed something, `?` if it would, and `!` if it failed. */
export function brief(results: Result[]): string {
  const mark = ({ result, changes }: Result) =>
    result === null ? '?' : !result ? '!' : Object.keys(changes).length > 0 ? '*' : ''
  return results.map((each) => each.__id__ + mark(each)).join(' ')
}

/** In a file's text, `$DIR` stands for the host's directory. */
export function masterless(files: Record<string, string> = {}, config: Record<string, unknown> = {}) {
  const host = minion((dir) => ({
    file_client: 'local',
    file_roots: { base: [join(dir, 'salt')], dev: [join(dir, 'dev')] },
    pillar_roots: { base: [join(dir, 'pillar')], dev: [join(dir, 'dev-pillar')] },
    ...config,
  }))
  const write = (more: Record<string, string>) => writeFiles(host.dir, more)
  write(files)

  /** Throws if the states did not compile. */
  async function results(...words: string[]): Promise<Result[]> {
    const { value } = await host.run('state.apply', ...words)
    if (typeof value !== 'object' || value === null || Array.isArray(value)) throw new Error(String(value))
    return Object.values(value)
  }

  function applyText(sls: string, ...words: string[]): Promise<Result[]> {
    write({ 'salt/main.sls': sls })
    return results('main', ...words)
  }

  return {
    ...host,
    write,
    results,
    applyText,
    read: (path: string) => readFileSync(join(host.dir, path), 'utf8'),
    /** A test run, the real run, and a second one. */
    async thrice(sls: string): Promise<string[]> {
      const runs = [await applyText(sls, 'test=True'), await applyText(sls), await applyText(sls)]
      const failures = runs.flat().filter(({ result }) => result === false)
      return [...runs.map(brief), ...failures.map(({ comment }) => comment)]
    },
  }
}
