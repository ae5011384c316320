import { cpSync, mkdtempSync, readdirSync, rmSync, utimesSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { openDataDir } from '../../src/node/data-dir.ts'

test('an agent tells the store that the last one left from a copy, however that was put in place', async () => {
  const root = mkdtempSync(join(tmpdir(), 'muster-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  const [data, copy] = [join(root, 'data'), join(root, 'copy')]
  const provenance = async (directory: string) => {
    const opened = await openDataDir(directory, 65_536)
    await opened.close()
    return opened.provenance
  }
  expect(await provenance(data)).toBe('unknown')
  expect(await provenance(data)).toBe('untouched')

  cpSync(data, copy, { recursive: true })
  cpSync(copy, data, { recursive: true })
  expect([await provenance(copy), await provenance(data)]).toEqual(['copied', 'copied'])

  // As rsync leaves it: only the file that differed is new, and it has its old time.
  const [log = ''] = readdirSync(join(data, 'store')).filter((name) => name.endsWith('.log'))
  utimesSync(join(data, 'store', log), 1e9, 1e9)
  expect(await provenance(data)).toBe('copied')
  expect(await provenance(data)).toBe('untouched')

  cpSync(copy, data, { recursive: true })
  expect(await provenance(data)).toBe('mixed')
  expect(await provenance(data)).toBe('untouched')

  // A mirror that deletes nothing keeps the logs of earlier openings, which LevelDB passes over.
  cpSync(data, copy, { recursive: true })
  expect(await provenance(copy)).toBe('copied')
})
