import { spawnSync } from 'node:child_process'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { NOTE_VARIABLE, notingExit } from '../../src/os/processes/exit-note.ts'
import { ProcessRecord, readRecord } from '../../src/os/processes/process-record.ts'
import { HAS_PROC } from '../../src/os/processes/process-table.ts'

const shells = ['/bin/bash', '/bin/dash'].filter((shell) => existsSync(shell))

test.runIf(HAS_PROC).each(shells)('where sh is %s, a signal is told from an exit with its status', async (shell) => {
  const dir = mkdtempSync(join(tmpdir(), 'muster-note-'))
  onTestFinished(() => rmSync(dir, { recursive: true }))
  for (const [line, status] of [
    ['kill -TERM $$', -15],
    ['exit 143', 143],
  ] as const) {
    const record = new ProcessRecord({ dir, released: new AbortController().signal }, {})
    const env = { PATH: process.env.PATH, [NOTE_VARIABLE]: record.path }
    const launch = await notingExit({ argv: ['/bin/sh', '-c', `echo $$; ${line}`], env })
    const { stdout, stderr } = spawnSync(shell, launch?.argv.slice(1), { argv0: 'sh', env: launch?.env })
    expect(readRecord(record.path ?? '')).toMatchObject({ status, command: { pid: Number(String(stdout)) } })
    expect(String(stderr)).toBe('')
    record.remove()
  }
})
