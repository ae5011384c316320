import { expect, onTestFinished, test, vi } from 'vitest'
import { snapshot } from './file-trees.ts'
import { isRoot, me, other, preparedHost } from './prepared-host.ts'

const TREE = 'mkdir -p from/sub; echo a > from/sub/a; echo z > from/z; ln -s z from/link; chmod 750 from'
const COPY = 'file.copy: [name: $W/to, source: $W/from, force: true'
const [MINE, OTHERS] = [`${me.uid}:${me.gid}`, `${other.uid}:${other.gid}`]

test.each([
  'chmod 700 to',
  'chmod 600 to/sub/a',
  'touch to/sub/more',
  'rm to/z',
  'ln -sf sub/a to/link',
  'rm to/z; mkdir to/z; chmod 644 to/z',
  ...(isRoot ? ['chown 4001 to/z', 'chgrp 4002 to/z', 'chown 4001 to'] : []),
])('a copy with force is made again after %s', async (drift) => {
  const host = preparedHost(`${TREE}; cp -pPR from to`)
  await host.holds(`${COPY}]`)
  host.sh(drift)
  await host.converges(`${COPY}]`)
  expect(snapshot(host.at('to'))).toEqual(snapshot(host.at('from')))
})

test.each([
  ['', '750 750 644'],
  ['mode: 711', '711 711 644'],
  ['mode: 711, dir_mode: 700', '700 711 644'],
])('the copy of a tree with "%s" has the modes %s', async (args, modes) => {
  const host = preparedHost(TREE)
  await host.converges(`file.copy: [name: $W/new/to, source: $W/from, makedirs: true, force: true, ${args}]`)
  expect(host.modes('new new/to new/to/z')).toBe(modes)
})

test.each([
  [`user: ${other.uid}, group: ${other.gid}`, ':', OTHERS],
  ['', `chown -hR ${OTHERS} from`, MINE],
  // Only root's copy of a tree keeps the owners in it.
  ['preserve: true, mode: 700', isRoot ? `chown -hR ${OTHERS} from` : ':', isRoot ? OTHERS : MINE],
])('a copy with "%s", after %s, has the right owner throughout', async (args, more, owner) => {
  const host = preparedHost(`${TREE}; ${more}`)
  await host.converges(`${COPY}, ${args}]`)
  await host.converges(`file.copy: [name: $W/one, source: $W/from/z, force: true, ${args}]`)
  expect(host.owners('to to/sub/a to/link one').split(' ')).toEqual([owner, owner, owner, owner])
  expect(host.modes('to one')).toBe('750 644')
})

test('preserve keeps the owner of a single file', async () => {
  const host = preparedHost(`touch from; chown ${OTHERS} from`)
  await host.converges(`${COPY}, preserve: true]`)
  expect(host.owners('to')).toBe(OTHERS)
})

test('a copy keeps its set-id bits only while it keeps its owner', async () => {
  const host = preparedHost('mkdir dir; touch own; chmod 4755 own; chmod 2755 dir')
  for (const name of ['own', 'dir']) await host.converges(`file.copy: [name: $W/${name}2, source: $W/${name}]`)
  expect(host.modes('own2 dir2')).toBe('4755 2755')
  if (!isRoot) return
  host.sh('chown 4001 own dir; chmod 4755 own')
  for (const name of ['own', 'dir']) await host.converges(`file.copy: [name: $W/${name}3, source: $W/${name}]`)
  expect(host.modes('own3 dir3')).toBe('755 2755')
})

test.each([
  ['from/sub', 'mkdir to; touch to/old', 'to/old to/sub to/sub/a'],
  ['from/sub', ':', 'to/sub to/sub/a'],
  ['from/z', ':', ''],
  ['from/z', 'touch to', ''],
])('subdir copies %s, after %s', async (source, more, inside) => {
  const host = preparedHost(`${TREE}; ${more}`)
  await host.converges(`file.copy: [name: $W/to, source: $W/${source}, subdir: true, force: true, makedirs: true]`)
  expect(host.paths('to')).toBe(inside.replaceAll('to/', ''))
})

test.each(['copy', 'rename'])('file.%s onto its own source does nothing', async (fun) => {
  await preparedHost(`${TREE}; ln -s . here`).holds(`file.${fun}: [name: $W/here/from, source: $W/from, force: true]`)
})

test('a pipe is not copied', async () => {
  await preparedHost('mkfifo from; echo old > to').fails(`${COPY}]`, 'no file or directory')
})

test("file.rename expands the agent's variables, and leaves those that are not set", async () => {
  const host = preparedHost('touch old-a')
  vi.stubEnv('MUSTER_FROM', 'old')
  vi.stubEnv('MUSTER_TO', 'new')
  onTestFinished(() => void vi.unstubAllEnvs())
  await host.converges(`file.rename: [name: "$W/\${MUSTER_TO}-$MUSTER_UNSET", source: $W/$MUSTER_FROM-a]`)
  expect(host.paths()).toBe('new-$MUSTER_UNSET')
})
