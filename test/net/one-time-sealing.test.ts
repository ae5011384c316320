import { expect, test } from 'vitest'
import { oneTimeKey, seal } from '../../src/net/sealing/one-time.ts'

test('only the key that bytes were sealed to opens them, and only unchanged', () => {
  const [asker, other] = [oneTimeKey(), oneTimeKey()]
  const message = seal(Buffer.from('hunter2'), asker.key)
  expect(Buffer.from(message.sealed).includes('hunter2')).toBe(false)
  expect(String(asker.unseal(message))).toBe('hunter2')
  expect(() => other.unseal(message)).toThrow()
  expect(() => asker.unseal({ ...message, sealed: message.sealed.map((byte, at) => (at ? byte : byte ^ 1)) })).toThrow()
})
