import { readFileSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { distributionGrains, windowsGrains } from '../../src/modules/grains/os.ts'
import { minion } from './minion.ts'

test('stored grains are kept on disk and announced', async () => {
  const { value, failure, executor, dir } = minion(() => ({ grains: { dc: 'east' } }))
  let changes = 0
  executor.onGrainsChange(() => changes++)
  await Promise.all([value('grains.append', 'roles', 'web'), value('grains.set', 'app:port', '80')])
  expect(await value('grains.item', 'roles', 'app')).toEqual({ roles: ['web'], app: { port: 80 } })
  await value('grains.delkey', 'app', 'force=True')
  expect([readFileSync(join(dir, 'grains'), 'utf8'), changes]).toEqual([expect.stringMatching(/^roles:\W+web\W+$/), 3])
  expect(await failure('grains.setval', 'dc', 'west')).toContain("set in this host's config")
  expect(await failure('grains.setval', 'site', 'west')).toContain('fixed')
})

test('a grain that was stored before the start can still be changed', async () => {
  const { value } = minion((dir) => {
    writeFileSync(join(dir, 'grains'), 'role: web')
    return {}
  })
  await value('grains.setval', 'role', 'db')
  expect(await value('grains.get', 'role')).toBe('db')
})

test('filter_by merges the base, the match and the override', async () => {
  const { value } = minion(() => ({ grains: { role: 'web1' } }))
  const table = '{"web*": {a: {x: 1}}, common: {a: {y: 2}, b: 1}}'
  expect(await value('grains.filter_by', table, 'role', 'merge={b: 3}', 'base=common')).toEqual({
    a: { x: 1, y: 2 },
    b: 3,
  })
})

test("systems get Salt's names", () => {
  expect(distributionGrains('NAME="Ubuntu"\nID=ubuntu\nVERSION_ID="22.04"', 'x86_64')).toMatchObject({
    os_family: 'Debian',
    osfinger: 'Ubuntu-22.04',
    osarch: 'amd64',
  })
  expect(distributionGrains('NAME="Rocky Linux"\nID="rocky"\nVERSION_ID="9.3"', 'x86_64')).toMatchObject({
    os: 'Rocky',
    os_family: 'RedHat',
    osmajorrelease: 9,
  })
  expect(windowsGrains('Windows Server 2022 Datacenter', '10.0.20348', 'AMD64')).toMatchObject({
    osrelease: '2022Server',
  })
})

test('config.get reads the config and the grains, but never the token', async () => {
  const { value } = minion(() => ({ file_client: 'local', app: { port: 80 }, token: 'secret' }))
  expect(await Promise.all(['app:port', 'saltversion', 'token'].map((key) => value('config.get', key)))).toEqual([
    80,
    '3006.0',
    '',
  ])
})

test('scripts and code run from a private copy', async () => {
  const { value, dir } = minion()
  writeFileSync(join(dir, 's'), '#!/bin/sh\necho "$2"')
  expect(await value('cmd.script', join(dir, 's'), 'a "b c"')).toMatchObject({ stdout: 'b c', retcode: 0 })
  expect(await value('cmd.exec_code', process.execPath, 'console.log("4" + 2)')).toBe('42')
})

test('the host is described as it is', async () => {
  const { value } = minion()
  expect(await value('network.ip_addrs', 'include_loopback=True', 'cidr=127.0.0.0/8')).toContain('127.0.0.1')
  expect(await value('disk.percent', '/')).toMatch(/^\d+%$/)
  expect(await value('user.info', userInfo().username)).toMatchObject({ uid: userInfo().uid })
  expect(await value('status.loadavg')).toHaveProperty(['1-min'])
})

test('status.diskusage gives the space at a path, and fails on a missing one', async () => {
  const { value, failure, dir } = minion()
  expect(await value('status.diskusage', dir)).toEqual({
    [dir]: { available: expect.any(Number), total: expect.any(Number) },
  })
  expect(await failure('status.diskusage', join(dir, 'none'))).toContain('no such file')
})
