import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { build } from 'esbuild'
import { beforeAll, expect, test, vi } from 'vitest'
import { call, minion } from './minion.ts'

// Node.js cannot run the child's TypeScript, so it is bundled here as it is in the product.
const bundle = vi.hoisted(() => ({ ENTRY: '', FLAG: '--muster-plug-in' }))
vi.mock('../../src/modules/plug-ins/child.ts', () => bundle)

beforeAll(async () => {
  const dir = mkdtempSync(join(tmpdir(), 'muster-test-'))
  bundle.ENTRY = join(dir, 'child.mjs')
  await build({
    entryPoints: ['src/modules/plug-ins/child.ts'],
    outfile: bundle.ENTRY,
    bundle: true,
    format: 'esm',
    platform: 'node',
  })
  return () => rmSync(dir, { recursive: true })
})

function withFiles(files: Record<string, string>) {
  const host = minion((dir) => ({ file_roots: { base: [join(dir, 'srv')] }, module_dirs: ['own'] }))
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(dirname(join(host.dir, name)), { recursive: true })
    writeFileSync(join(host.dir, name), source)
  }
  return host
}

const plugIn = (name: string, run: string) =>
  `export default ({ declare, integer }) => [declare({ name: '${name}', help: 'Help.', params: { n: integer().default(1) },\nrun: ${run} })]`

test('synced functions and grains work with no restart, and go when their file does', async () => {
  const { value, failure, dir } = withFiles({
    'srv/_modules/app.mjs': plugIn(
      'app.go',
      "async ({ n }, { call, grains }) => [await call('test.echo', [n + 1]), grains.rack]",
    ),
    'srv/_grains/rack.mjs': "export default (grains) => ({ rack: grains.id + '-' + grains.saltversion })",
  })
  expect(await value('saltutil.sync_all')).toEqual({ grains: ['grains.rack'], modules: ['modules.app'] })
  expect(await value('app.go', 'n=2')).toEqual([3, 'web1-3006.0'])
  expect(await failure('app.go', 'x')).toBe("app.go needs 'n' to be a whole number.")
  rmSync(join(dir, 'srv/_modules/app.mjs'))
  await value('saltutil.sync_modules')
  expect(await failure('app.go')).toContain('is not available')
})

test('a broken plug-in fails alone, naming its file and line, and a Python one is unsupported', async () => {
  const { value, failure } = withFiles({
    'own/bad.mjs': '\n\nexport default (',
    'own/test.py': '',
    'own/exits.mjs': plugIn('exits.go', '() => process.exit(3)'),
  })
  expect(await failure('bad.go')).toMatch(/bad\.mjs:3: /)
  expect(await failure('test.mine')).toContain('test.py: Python plug-ins are not supported')
  expect(await failure('exits.go')).toContain('ended with status 3')
  expect(await value('test.ping')).toBe(true)
})

test('a looping plug-in holds up no other job, and ends on a cancel', async () => {
  const { execute, value } = withFiles({
    'own/spin.mjs': plugIn('spin.go', "(_, { output }) => { output('in'); for (;;); }"),
  })
  const stop = new AbortController()
  const output = () => value('test.ping').then(() => stop.abort())
  expect((await execute(call('spin.go'), { signal: stop.signal, output })).failure).toContain('stopped')
})
