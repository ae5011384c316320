import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { Config } from '../../src/config/config.ts'
import { settingsFrom } from '../../src/config/load.ts'

const page = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8')

/** A key is known because an agent with every role asks for it. */
function knownKeys() {
  const config = new Config('/nowhere', [{ file: 'muster.yaml', text: 'roles: master,relay,minion\nstray: 1' }], {})
  settingsFrom(config, '/nowhere')
  return config.unknown()[0].known
}

test('the manual names every config key', () => {
  const manual = readdirSync(new URL('../../docs', import.meta.url)).filter((name) => name.endsWith('.md'))
  const words = new Set(manual.flatMap((name) => page(name).match(/\w+(\.\w+)*/g)))
  // The options of a sink or a git remote are documented once, for every prefix that Salt allows.
  const bare = (key) =>
    key.replace(/^((returner\.|master_job_cache\.)?(pgjsonb|etcd|webhook)\.|gitfs_|git_pillar_)/, '')
  expect(knownKeys().filter((key) => !words.has(key) && !words.has(bare(key)))).toEqual([])
})

test('every key in the reference is one that an agent reads', () => {
  const tables = page('configuration.md')
    .split(/^\| Key /m)
    .slice(1)
  const cells = tables.flatMap((table) =>
    [...table.split('\n\n')[0].matchAll(/^\| (`[^|]+)\|/gm)].map(([, cell]) => cell),
  )
  const listed = cells.flatMap((cell) => cell.match(/[\w.]+/g))
  const known = knownKeys()
  expect(listed.length).toBeGreaterThan(50)
  expect(listed.filter((key) => !known.includes(key))).toEqual([])
})
