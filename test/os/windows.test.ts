// The decisions that are made on Windows and on other systems with no /proc, from what their tools print.
import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { accessIn } from '../../src/os/private-directory.ts'
import { readPsTable, readWindowsTable } from '../../src/os/processes/process-table.ts'
import { ProcessTree } from '../../src/os/processes/process-tree.ts'

const USER = 'S-1-5-21-1-2-3-1001'

test.each([
  ['D:AI(A;OICIID;FA;;;SY)(A;OICIIOID;GA;;;CO)(A;OICIID;0x1200a9;;;BU)(A;CIID;DCLCRPCR;;;BU)', false, ['CO', 'BU']],
  [`D:PAI(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;${USER})(D;;FA;;;WD)`, true, []],
  [`D:PAI(A;OICI;FA;;;${USER})(A;OICI;FR;;;${USER}2)`, true, [`${USER}2`]],
])('the access list %s', (sddl, isProtected, strangers) => {
  expect(accessIn(`data\r\n${sddl}\r\n`, USER)).toEqual({ isProtected, strangers })
})

test("the orphans of a shell that ended with its agent are found, and not those of its pid's other holders", async () => {
  const shell = 9_000_004
  const rows = [
    [9_000_008, shell, 50_000],
    [9_000_012, shell, 100_050],
    [9_000_016, 9_000_012, 400_000],
    [9_000_020, 9_000_012, 60_000],
    [shell, 4, 200_000],
    [9_000_024, shell, 200_010],
  ]
  const table = readWindowsTable(rows.map((row) => `${row.join(' ')}\r\n`).join(''))
  const family = new ProcessTree({ leader: { pid: shell, started: 100_000 }, aliveUntil: 250_000 })
  expect(await family.find(table)).toEqual([9_000_012, 9_000_016])
})

test.skipIf(process.platform === 'win32')("ps gives this process's parent and start", () => {
  const columns = ['pid=', 'ppid=', 'pgid=', 'stat=', 'lstart='].flatMap((name) => ['-o', name])
  const env = { ...process.env, LC_ALL: 'C', TZ: 'UTC' }
  const table = readPsTable(execFileSync('ps', ['-A', ...columns], { encoding: 'utf8', env }))
  const own = table.find(({ pid }) => pid === process.pid)
  expect(own?.parent).toBe(process.ppid)
  expect(Math.abs((own?.started ?? 0) - (Date.now() - process.uptime() * 1000))).toBeLessThan(60_000)
})
