import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { muster, temporaryDir } from './scripted-agent.ts'

test('a command or a script is a template only when asked', async () => {
  const dir = temporaryDir()
  const line = 'echo {{ grains.id }}'
  writeFileSync(join(dir, 'muster.yaml'), 'id: web1')
  writeFileSync(join(dir, 'a.sh'), `#!/bin/sh\n${line}\n`)
  const call = async (...words: string[]) =>
    JSON.parse((await muster(['call', '--local', '-c', dir, '--out=json', ...words]).done).stdout).local
  expect(await call('cmd.run', line)).toBe('{{ grains.id }}')
  expect(await call('cmd.run', line, 'template=jinja')).toBe('web1')
  expect(await call('cmd.script', join(dir, 'a.sh'), 'template=jinja')).toMatchObject({ stdout: 'web1' })
})

test('the versions report names the libraries, bundled or not, and no tool', async () => {
  const { stdout } = await muster(['call', '--versions-report']).done
  expect(stdout).toMatch(/ level: .*\n +libp2p: /)
  expect(stdout).not.toMatch(/vitest|@types/)
})

test.skipIf(process.platform !== 'linux')('a word that is not UTF-8 is refused, and a typed U+FFFD is not', () => {
  const echo = (bytes: string) =>
    spawnSync(
      'sh',
      [
        '-c',
        `"$0" dist/muster.js call --local -c "$1" test.echo "$(printf '${bytes}')"`,
        process.execPath,
        temporaryDir(),
      ],
      { encoding: 'utf8' },
    )
  expect(echo('caf\\351')).toMatchObject({ status: 64, stderr: expect.stringContaining('Word 6 of the command line') })
  expect(echo('\\357\\277\\275').stdout).toContain('\ufffd')
})
