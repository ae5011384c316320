import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { optionReference, PAGE } from '../../scripts/option-reference.ts'
import { globToRegExp } from '../../src/base/glob.ts'
import { Config } from '../../src/config/config.ts'
import { needRestart, reloaded, settingsFrom } from '../../src/config/load.ts'
import { defaultsOf, featureOptions, keysOf, listOf, option } from '../../src/config/option.ts'
import { count } from '../../src/config/schemas.ts'
import { coreOptions, defaultSettings } from '../../src/config/settings.ts'
import { mineOptions } from '../../src/features/mine/options.ts'
import { OPTIONS } from '../../src/features/settings.ts'

const page = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8')
const configOf = (text: string) => new Config('/nowhere', [{ file: 'muster.yaml', text }], {})
const load = (text: string, options = OPTIONS) => settingsFrom(options, configOf(text))

/** A key is known because an agent with every role asks for it. */
function knownKeys() {
  const config = configOf('roles: master,relay,minion\nstray: 1')
  settingsFrom(OPTIONS, config)
  return config.unknown()[0].known
}

test('docs/configuration.md is current (npm run docs:options)', () => {
  expect(readFileSync(PAGE, 'utf8')).toBe(optionReference())
})

test('the manual names every config key', () => {
  const manual = readdirSync(new URL('../../docs', import.meta.url)).filter((name) => name.endsWith('.md'))
  const words = new Set(manual.flatMap((name) => page(name).match(/\w+(\.\w+)*/g)))
  // The options of a sink or a git remote are documented once, for every prefix that Salt allows.
  const bare = (key) =>
    key.replace(/^((returner\.|master_job_cache\.)?(pgjsonb|etcd|webhook)\.|gitfs_|git_pillar_)/, '')
  expect(knownKeys().filter((key) => !words.has(key) && !words.has(bare(key)))).toEqual([])
})

test('every key in the reference is one that an agent reads, and the other way round', () => {
  const tables = page('configuration.md')
    .split(/^\| Key /m)
    .slice(1)
  const cells = tables.flatMap((table) =>
    [...table.split('\n\n')[0].matchAll(/^\| (`[^|]+)\|/gm)].map(([, cell]) => cell),
  )
  const listed = cells.flatMap((cell) => cell.match(/[\w.*]+/g)).map((glob) => globToRegExp(glob))
  const known = knownKeys()
  expect(listed.length).toBeGreaterThan(50)
  expect(listed.filter((glob) => !known.some((key) => glob.test(key)))).toEqual([])
  expect(known.filter((key) => !listed.some((glob) => glob.test(key)))).toEqual([])
})

test('a key is declared once and under a heading, and a number says what changing it costs', () => {
  const names = keysOf(OPTIONS).flatMap((key) => key.names)
  expect(names.filter((name, at) => names.indexOf(name) !== at)).toEqual([])
  expect(keysOf(OPTIONS).filter(({ section }) => !section)).toEqual([])
  const numbers = listOf(OPTIONS).filter(([{ byDefault }]) => typeof byDefault === 'number')
  expect(numbers.filter(([{ keys }]) => !keys[0].cost)).toEqual([])
})

test("an empty config gives the declared defaults, and no feature's name hides another setting", () => {
  const { id, dataDir, configDir, raw, options, ...rest } = load('').settings
  expect({ ...rest, id: '', dataDir: '' }).toEqual(defaultsOf(OPTIONS))
  expect(OPTIONS).toMatchObject(coreOptions)
})

test('loading and reloading follow from a declaration', () => {
  const pool = featureOptions('pool', 'Pools', {
    size: option('pool_size', count, 4, { help: 'Its size', until: 'restart' }),
    seed: option('pool_seed', count, null, { help: 'Its seed', until: 'start' }),
    spare: option('pool_spare', count, 1, 'Its reserve'),
  })
  const options = { ...coreOptions, ...pool.declared }
  const started = load('pool_spare: 2', options).settings
  const read = load('pool_size: 5\npool_seed: 6\npool_spare: 7', options).settings
  expect(pool.of(started)).toEqual({ size: 4, seed: null, spare: 2 })
  expect(pool.of(reloaded(started, read))).toEqual({ size: 4, seed: null, spare: 7 })
  expect(needRestart(started, read)).toEqual(['pool_size'])
  expect(() => load('\npool_size: some', options)).toThrow('muster.yaml, line 2: pool_size')
  expect(load('pool_sise: 1', options).warnings).toEqual([expect.stringContaining('Did you mean pool_size?')])
})

test('without a feature its keys are unknown, and its settings are the defaults', () => {
  const { settings, warnings } = load('mine_enabled: false\nmaster_job_cache: nonsense', coreOptions)
  expect(warnings).toEqual([
    expect.stringContaining('mine_enabled: muster has no such setting'),
    expect.stringContaining('master_job_cache: muster has no such setting'),
  ])
  expect(mineOptions.of(settings).enabled).toBe(true)
})

test('two agents of one process share no default that one might change', () => {
  const [first, second] = ['a', 'b'].map((id) => defaultSettings({ id, dataDir: id }))
  first.grains.set('own', true)
  expect(second.grains.size).toBe(0)
})
