import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { markedMaster, sendMarkers } from '../../test/support/markers.ts'
import { testbed } from '../../test/support/testbed.ts'

const MARKER = /marker-[a-z]+/g

/** In Latin-1 and in UTF-16, which are the two ways in which V8 keeps a string. */
function markersIn(bytes) {
  const text = bytes.toString('latin1')
  const wide = text.match(/m\0a\0r\0k\0e\0r\0-\0(?:[a-z]\0)+/g) ?? []
  return [...(text.match(MARKER) ?? []), ...wide.map((word) => word.replaceAll('\0', ''))]
}

function inMemory(host) {
  const { pid } = host.process
  const found = new Set()
  host.signal('SIGSTOP')
  const memory = fs.openSync(`/proc/${pid}/mem`, 'r')
  for (const [, from, to] of fs.readFileSync(`/proc/${pid}/maps`, 'utf8').matchAll(/^(\w+)-(\w+) rw/gm)) {
    const bytes = Buffer.alloc(Number(BigInt(`0x${to}`) - BigInt(`0x${from}`)))
    fs.readSync(memory, bytes, 0, bytes.length, BigInt(`0x${from}`))
    for (const word of markersIn(bytes)) found.add(word)
  }
  fs.closeSync(memory)
  host.signal('SIGCONT')
  return [...found]
}

function onDisk({ dir }) {
  const files = fs.readdirSync(dir, { recursive: true }).map((name) => join(dir, name))
  return [...new Set(files.flatMap((file) => (fs.statSync(file).isFile() ? markersIn(fs.readFileSync(file)) : [])))]
}

test("nothing that a fleet sends is in a relay's memory or on its disk", async () => {
  const bed = testbed()
  const master = await markedMaster(bed)
  const upper = await bed.relay(master, 'east-1', 'east')
  const lower = await bed.relay(master, 'east-2', 'east', [upper.address])
  const token = await master.token()
  const [minion] = ['web1', 'web2'].map((id) => bed.minion(id, [lower.address], token))
  await master.answering(2)
  await sendMarkers(bed, master)

  expect(inMemory(minion)).toContain('marker-peer')
  expect(onDisk(minion)).toContain('marker-copied')
  for (const relay of [upper, lower]) expect([...inMemory(relay), ...onDisk(relay)]).toEqual([])
})
