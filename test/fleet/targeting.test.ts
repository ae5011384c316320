import { expect, test } from 'vitest'
import { compileTarget, type TargetCandidate } from '../../src/fleet/targeting.ts'
import type { Target } from '../../src/protocol/job.ts'
import { type Dict, toDict } from '../../src/value/value.ts'

const fleet: TargetCandidate[] = [
  {
    id: 'web1',
    site: 'east',
    grains: toDict({ role: 'web', tags: ['a', 'b'], app: { port: 8080, url: 'http://x' }, ipv4: ['10.0.1.5'] }),
    pillar: toDict({ env: 'prod' }),
  },
  { id: 'web2', site: 'west', grains: toDict({ role: 'Web', tags: ['b'], app: { port: 8081 }, ipv4: ['10.0.2.5'] }) },
  { id: 'db1', site: 'east', grains: toDict({ role: 'db', ipv6: ['fd00::1'] }), pillar: toDict({ env: 'test' }) },
]

const nodegroups = new Map(
  Object.entries({
    webs: 'G@role:web',
    ids: 'web1 db1',
    pattern: 'web[2-9]',
    both: 'N@ids or N@pattern',
    a: 'N@b',
    b: 'x or N@a',
  }),
)

const compile = (type: Target['type'], expression: string, more: Partial<Target> = {}) =>
  compileTarget({ type, expression, delimiter: ':', site: null, ...more }, nodegroups)
const ids = (candidates: TargetCandidate[]) => candidates.map(({ id }) => id).join(' ')

test.each<[Target['type'], string, string]>([
  ['glob', '*1', 'web1 db1'],
  ['glob', 'WEB1', ''],
  ['list', 'db1, web2,web*', 'web2 db1'],
  ['pcre', 'web|b1', 'web1 web2'],
  ['grain', 'role:WEB', 'web1 web2'],
  ['grain', 'ROLE:web', ''],
  ['grain', 'tags:0:b', 'web2'],
  ['grain', 'app:url', 'web1'],
  ['grain', 'app:url:http://*', 'web1'],
  ['grain', 'app:*:8081', 'web2'],
  ['grain_pcre', 'app:port:\\d+1$', 'web2'],
  ['grain_pcre', 'role:(?:db|x)', 'db1'],
  ['grain_pcre', 'role:\\Ad\\D', 'db1'],
  ['ipcidr', '10.0.0.0/23', 'web1'],
  ['ipcidr', '10.0.2.0/255.255.255.0', 'web2'],
  ['ipcidr', 'FD00:0::1', 'db1'],
  ['nodegroup', 'ids', 'web1 db1'],
  ['nodegroup', 'both', 'web1 web2 db1'],
  ['compound', 'web1 or db1 and G@role:db', 'web1 db1'],
  ['compound', 'not(web1 or P@role:(db|x))', 'web2'],
  ['compound', 'N@webs not L@web1', 'web2'],
  ['compound', 'not N@both', ''],
  ['compound', 'G|@app|port|8080', 'web1'],
  ['compound', 'I@env:prod or J@env:t.st', 'web1 db1'],
])('%s %s', (type, expression, expected) => expect(ids(compile(type, expression).select(fleet))).toBe(expected))

test.each<[Target['type'], string, string]>([
  ['glob', '', 'the target is empty'],
  ['list', ',', 'names no minion'],
  ['pcre', 'web(', 'not a valid regular expression'],
  ['grain', 'role', 'needs a key and a value'],
  ['grain_pcre', 'role:(', 'not a valid regular expression'],
  ['ipcidr', '10.0.0.256', 'no IP address'],
  ['ipcidr', '10.1.2.3/2', 'host bits'],
  ['nodegroup', 'nosuch', 'there is no nodegroup'],
  ['nodegroup', 'a', 'a > b > a'],
  ['compound', 'web1 and', 'missing at its end'],
  ['compound', 'web1 AND db1', 'in lower case'],
  ['compound', '( web1', 'not closed'],
  ['compound', 'web1 )', 'has no "("'],
  ['compound', 'Z@x', 'no kind of target'],
  ['compound', '('.repeat(9999), 'nested more than'],
])('a malformed %s target is a usage error (%#)', (type, expression, message) => {
  expect(() => compile(type, expression)).toThrow(
    expect.objectContaining({ kind: 'usage', message: expect.stringContaining(message) }),
  )
})

test('heeds the site and the delimiter', () => {
  expect(ids(compile('grain', 'role/web', { delimiter: '/', site: 'west' }).select(fleet))).toBe('web2')
})

test('says what it needs', () => {
  expect(compile('list', 'b,a,b')).toMatchObject({ listed: ['b', 'a'], exact: null, usesGrains: false })
  expect(compile('glob', 'web1')).toMatchObject({ listed: null, exact: 'web1' })
  expect(compile('compound', 'N@webs or I@a:b')).toMatchObject({ usesGrains: true, usesPillar: true })
})

test('leaves grains unread when it matches ids', () => {
  const lazy = {
    id: 'web1',
    site: 'east',
    get grains(): Dict {
      throw new Error('read')
    },
  }
  expect(ids(compile('compound', 'web* and E@w').select([lazy]))).toBe('web1')
})

test('stops a regular expression that would stall the master', () => {
  const host = { id: `${'a'.repeat(60)}!`, site: 'east', grains: new Map() }
  expect(() => compile('pcre', '(a+)+$').select([host])).toThrow('simplify it')
})
