import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import * as accounts from '../../src/os/accounts.ts'
import { prepareLaunch } from '../../src/os/processes/command-line.ts'

test.runIf(process.platform === 'linux')(
  "under runas, what steers the loader reaches the user's command, and not what still runs as the agent",
  async () => {
    const home = mkdtempSync(join(tmpdir(), 'muster-home-'))
    onTestFinished(() => rmSync(home, { recursive: true }))
    writeFileSync(join(home, '.profile'), 'export LD_AUDIT= BASH_ENV=/of/ann EDITOR=ed\n')
    // Only root could make a user, so this one has the test's own numbers.
    const ids = { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 }
    const ann = { ...ids, name: 'ann', passwd: 'x', gecos: '', home, shell: '/bin/sh' }
    vi.spyOn(accounts, 'requireUser').mockResolvedValue(ann)

    const names = ['LD_AUDIT', 'BASH_ENV', 'LD_LIBRARY_PATH', 'EDITOR']
    const { argv, env = {} } = await prepareLaunch(
      { argv: ['printenv', ...names] },
      { runas: 'ann', env: { LD_LIBRARY_PATH: '/given' } },
      { signal: new AbortController().signal, spawned() {}, depth: 0 },
    )
    expect(names.filter((name) => name in env)).toEqual(['EDITOR'])
    expect(String(execFileSync(argv[0] ?? '', argv.slice(1), { env }))).toBe('\n/of/ann\n/given\ned\n')
  },
)
