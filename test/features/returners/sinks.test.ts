import { expect, test } from 'vitest'
import { Config } from '../../../src/config/config.ts'
import { settingsFrom } from '../../../src/config/load.ts'
import { returnersOptions } from '../../../src/features/returners/options.ts'
import { storable, toJson } from '../../../src/features/returners/reduce.ts'
import { OPTIONS } from '../../../src/features/settings.ts'
import { Float, toDict } from '../../../src/value/value.ts'

function read(text: string) {
  const config = new Config('/etc/muster', [{ file: 'muster.yaml', text }], { roles: ['master'] })
  const { returners } = returnersOptions.of(settingsFrom(OPTIONS, config).settings)
  expect(config.unknown()).toEqual([])
  return returners
}

test.each([
  'master_job_cache: pgjsonb\nreturner.pgjsonb.host: db\nreturner.pgjsonb.pass: 12\nreturner.pgjsonb.sslmode: None',
  'master_job_cache: pgjsonb\nmaster_job_cache.pgjsonb.host: db\nmaster_job_cache.pgjsonb.passwd: 12',
  'ext_job_cache: [pgjsonb]\nreturner: {pgjsonb: {host: db, passwd: 12}}',
  'master_job_cache: {pgjsonb: {host: db, pass: 12}}',
])("Salt's settings are read, flat or nested: %j", (text) => {
  expect(read(text)).toMatchObject([{ everyJob: true, sink: { host: 'db', password: '12', sslMode: 'prefer' } }])
})

test.each([
  ['master_job_cache: mysql', /line 1: master_job_cache: muster has no returner named 'mysql'/],
  ['event_return: webhook', /Set returner.webhook.url/],
  ['etcd.returner: nowhere', /no profile named 'nowhere'/],
  ['etcd.password: s3cret', /etcd.username and etcd.password together/],
  ['etcd.host: bot:s3cret@db', /only a name or an address/],
  ['returner.webhook.url: bot:s3cret@hooks', /expected a URL/],
  ['returner.webhook.headers: Bearer s3cret', /expected a map/],
  ['returner.pgjsonb.pass: "s3cret', /muster.yaml/],
  ['returner.pgjsonb.pass: *s3cret', /muster.yaml/],
  ['returner.pgjsonb.pass: !s3cret', /muster.yaml/],
])('a wrong setting is named, and no secret with it: %s', (text, problem) => {
  expect(() => read(text)).toThrow(problem)
  expect(() => read(text)).not.toThrow(/s3cret/)
})

test('what JSON cannot hold is replaced, in keys too, and marked', () => {
  const odd = toDict({ return: { 'a\0': ['\ud800', '😀', new Float(Number.NaN), Uint8Array.of(104, 255), 2n ** 70n] } })
  const stored = JSON.parse(toJson(storable(odd, 'replaced')))
  expect(stored.return).toEqual({ 'a\ufffd': ['\ufffd', '😀', 'NaN', 'h\ufffd', 2 ** 70] })
  expect(stored.muster_reduced).toHaveLength(4)
  expect(toJson(storable(toDict({ return: 'a\0' }), 'kept'))).toBe('{"return": "a\\u0000"}')
})
