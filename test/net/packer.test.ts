import { expect, test } from 'vitest'
import { Packer } from '../../src/net/replication/packer.ts'
import { encode } from '../../src/value/codec.ts'

const flags = Array.from({ length: 300 }, (_, index) => (index * 7919).toString(36))
const statementOf = (by: string) => ({ by, body: encode({ host: by, flags }), signature: Uint8Array.of(1) })

test('statements past the room for plain ones are held small, and come back as they were signed', () => {
  const statements = ['web1', 'web2', 'web3', 'web4'].map(statementOf)
  const size = statementOf('web1').body.length
  const packer = new Packer(size)
  const packed = statements.map((signed) => packer.pack(signed))
  expect(packed.map(({ body }) => body.buffer.byteLength < size / 10)).toEqual([false, true, true, true])
  const unpacked = packed.map((each) => packer.unpack(each))
  expect(unpacked.map(encode)).toEqual(statements.map(encode))

  for (const each of packed) packer.release(each)
  expect(statements.map((signed) => packer.pack(signed) === signed)).toEqual([true, false, false, false])
})
