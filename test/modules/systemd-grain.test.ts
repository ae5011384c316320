import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { systemdGrain } from '../../src/modules/grains/derived.ts'
import { toDict } from '../../src/value/value.ts'

test('systemd is asked for its version once, and again after an upgrade', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'muster-'))
  vi.stubEnv('PATH', dir)
  onTestFinished(() => {
    vi.unstubAllEnvs()
    rmSync(dir, { recursive: true })
  })
  writeFileSync(join(dir, 'localectl'), '', { mode: 0o755 })
  for (const version of ['252', '257']) {
    const script = `#!/bin/sh\necho ${version} >>${dir}/asked; echo 'systemd ${version} (1)'; echo +PAM\n`
    writeFileSync(join(dir, 'draft'), script, { mode: 0o755 })
    renameSync(join(dir, 'draft'), join(dir, 'systemctl'))
    const grain = toDict({ systemd: { version, features: '+PAM' } })
    expect([await systemdGrain(), await systemdGrain()]).toEqual([grain, grain])
  }
  expect(readFileSync(join(dir, 'asked'), 'utf8')).toBe('252\n257\n')
})
