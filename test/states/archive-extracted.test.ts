// When `archive.extracted` extracts, what it replaces, and whom it gives the files.
import { expect, test } from 'vitest'
import { brief } from './masterless.ts'
import { me, other, preparedHost } from './prepared-host.ts'

const PACK = `mkdir -p app/sub opt; echo new > app/sub/a; echo new > app/b; ln -s b app/link; touch loose
tar -cf app.tar app; tar -cf loose.tar app loose; tar -cf file.tar loose`
const EXTRACTED = `${PACK}; tar -xf app.tar -C opt; echo edited > opt/app/b; touch opt/app/mine opt/beside`
const state = (more = '') => `archive.extracted: [name: $W/opt, source: $W/app.tar, ${more}]`

test.each([
  ['name: $W/opt, source: $W/loose.tar', 'enforce_toplevel'],
  ['name: $W/opt, source: $W/file.tar', 'enforce_toplevel'],
  ['name: $W/loose, source: $W/app.tar, force: true', 'is no directory'],
  ['name: $W/new, source: $W/app.tar, options: --strip-components=5', 'nothing to extract'],
  ['name: $W/new, source: $W/app.tar, user: no-such-user', 'does not exist'],
])('with %s it fails', (args, cause) => preparedHost(PACK).fails(`archive.extracted: [${args}]`, cause))

test('edits stay while all paths are there, or if_missing is, unless overwrite is given', async () => {
  const host = preparedHost(EXTRACTED)
  await host.holds(state())
  await host.holds(state('clean: true'))
  await host.holds(state('overwrite: true, if_missing: $W/opt/beside'))
  expect(brief(await host.apply(state('overwrite: true, if_missing: $W/none')))).toBe('a*')
  expect([host.text('opt/app/b'), host.text('opt/app/mine')]).toEqual(['new\n', ''])
})

test.each([
  ['keep_source: false', 'rm opt/app/sub/a', 'app app/b app/link app/mine app/sub app/sub/a beside'],
  ['force: true', 'rm -r opt/app/sub; touch opt/app/sub', 'app app/b app/link app/mine app/sub app/sub/a beside'],
  ['clean: true', 'rm -r opt/app/sub; touch opt/app/sub', 'app app/b app/link app/sub app/sub/a beside'],
])('with %s, after %s, it leaves %s', async (args, more, paths) => {
  const host = preparedHost(`${EXTRACTED}; ${more}`)
  await host.converges(state(args))
  expect(host.paths('opt')).toBe(paths)
})

test.skipIf(other.gid === me.gid).each([
  [`user: ${other.uid}, group: ${other.gid}`, PACK, `${other.uid}:${other.gid}`],
  [`group: ${other.gid}`, PACK, `${me.uid}:${other.gid}`],
  [`group: ${other.gid}`, EXTRACTED, `${me.uid}:${other.gid}`],
])("%s reaches the archive's paths, and no others (%#)", async (args, script, owner) => {
  const host = preparedHost(`${script}; touch opt/beside`)
  await host.converges(state(args))
  const mine = `${me.uid}:${me.gid}`
  expect(host.owners('opt/app opt/app/sub/a opt/app/link opt opt/beside')).toBe(
    `${owner} ${owner} ${owner} ${mine} ${mine}`,
  )
})

test('source_hash_update extracts each version once, and a test run does not count as that', async () => {
  const host = preparedHost(EXTRACTED, {}, { cachedir: '/nonexistent' })
  await host.converges(state('source_hash_update: true'))
  expect(host.text('opt/app/b')).toBe('new\n')
  host.sh('echo newer > app/b; tar -cf app.tar app')
  await host.converges(state('source_hash_update: true'))
  expect(host.text('opt/app/b')).toBe('newer\n')
})
