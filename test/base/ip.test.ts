import { isIP } from 'node:net'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { formatIp, parseIp } from '../../src/base/ip.ts'

test('takes for an address what Node.js does', () => {
  const pieces = fc.array(fc.constantFrom(':', '::', '1', 'fF', '1:2:3:', '12345', '1.2.3.4', '.', '0', '256'), {
    maxLength: 6,
  })
  const texts = fc.oneof(
    fc.ipV4(),
    fc.ipV6(),
    pieces.map((parts) => parts.join('')),
  )
  fc.assert(
    fc.property(texts, (text) => (parseIp(text)?.version ?? 0) === isIP(text)),
    { seed: 1, numRuns: 3000 },
  )
})

test.each([
  ['2001:DB8:0:0:1:0:0:0', '2001:db8:0:0:1::'],
  ['::ffff:1.2.3.4', '::ffff:102:304'],
  ['::1.2.3.4', '::102:304'],
  ['10.0.0.255', '10.0.0.255'],
])('writes %s in its shortest form', (text, shortest) => {
  const ip = parseIp(text)
  expect(ip && formatIp(ip.version, ip.address)).toBe(shortest)
})

test.each(['010.0.0.1', '0x7f.0.0.1', '10.1', '1.2.3.4%a:b', '10.0.0.0/255.0.255.0', '10.0.0.0/33'])(
  '%s is refused, as by Python',
  (text) => expect(parseIp(text)).toBeNull(),
)
