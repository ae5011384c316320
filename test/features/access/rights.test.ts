import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { expect, test } from 'vitest'
import { readMasterCall, readSubmission } from '../../../src/api/rest/lowstate.ts'
import { limits } from '../../../src/base/limits.ts'
import { Access } from '../../../src/features/access/access.ts'
import { Throttle } from '../../../src/features/access/logins/throttle.ts'
import { Policy } from '../../../src/features/access/policy.ts'
import { loadSettings } from '../../../src/features/settings.ts'
import { bareCall } from '../../../src/protocol/calls.ts'
import { toDict } from '../../../src/value/value.ts'

const ROLES = { web1: 'web', web2: 'web', db1: 'db' }

function settingsOf(yaml: string) {
  const dir = mkdtempSync(path.join(tmpdir(), 'muster-'))
  try {
    writeFileSync(path.join(dir, 'muster.yaml'), `roles: [master]\n${yaml}`)
    return loadSettings(dir).settings
  } finally {
    rmSync(dir, { recursive: true })
  }
}

function policyOf(yaml: string) {
  const host = (id: string) => ROLES[id] && { id, site: 'default', grains: toDict({ role: ROLES[id] }) }
  return new Policy({ settings: settingsOf(yaml), host })
}

function rightsOf(rules: string, more = '') {
  return policyOf(`external_auth: {pam: {ann: ${rules}}}\n${more}`).external('pam', { user: 'ann', groups: [] }).rights
}

test('rules name users by glob and groups by %, and * is for those whom none names', () => {
  const yaml = "external_auth: {pam: {'*': [a.a], j.doe: [b.b], 'ci-*': [c.c], 'ops%': [d.d]}}"
  const perms = (user: string, groups: string[] = [], more = '') =>
    policyOf(`${yaml}\n${more}`).external('pam', { user, groups }).rights.written
  expect([perms('j.doe'), perms('jxdoe'), perms('ci-1', ['ops']), perms('ops'), perms('x', ['ops'])]).toEqual([
    ['b.b'],
    ['a.a'],
    ['c.c', 'd.d'],
    ['a.a'],
    ['a.a', 'd.d'],
  ])
  expect(perms('j.doe', [], 'permissive_acl: true')).toEqual(['a.a', 'b.b'])
  expect(policyOf(yaml).external('ldap', { user: 'j.doe', groups: [] }).rights.isEmpty).toBe(true)
})

test('each host needs a rule that gives the function there', () => {
  const rights = rightsOf("[{web1: [test.*, cmd.run$]}, {'not G@role:web': [test.ping]}]")
  const outside = (fun: string) => rights.outside(bareCall(fun), ['web1', 'web2', 'db1', 'deleted'])
  expect(outside('test.ping')).toEqual(['web2', 'deleted'])
  expect(outside('cmd.run')).toEqual(['web2', 'db1', 'deleted'])
  expect(outside('cmd.run_all')).toHaveLength(4)
  expect(rights.visible(['web1', 'web2', 'db1'])).toEqual(['web1', 'db1'])
})

test.each([
  ["['.*']", 'runner', 'manage.up', false],
  ["['@runner']", 'minion', 'test.ping', false],
  ["['@runner']", 'wheel', 'key.accept', false],
  ["['@jobs']", 'runner', 'jobs.active', true],
  ["['@jobs']", 'runner', 'manage.up', false],
  ["['@key']", 'wheel', 'key.accept', true],
  ["[{'@key': [list_all]}]", 'wheel', 'key.accept', false],
  ["[{'@wheel': [key.list_all]}]", 'wheel', 'key.list_all', true],
  ["['@runner', {'web*': ['.*']}]", 'runner', 'state.orchestrate', false],
  ["['@runner', '.*']", 'runner', 'state.orchestrate', true],
  ["[{'@runner': [state.orchestrate]}]", 'runner', 'state.orchestrate', true],
  ["[{'@runner': [state.orchestrate]}]", 'runner', 'state.orchestrate_single', false],
  ["[{'web*': ['.*']}]", 'minion', 'saltutil.cmd', false],
  ["[{'web*': [saltutil.cmd]}]", 'minion', 'saltutil.cmd', true],
  ['[sys.*]', 'minion', 'sys.doc', true],
  ['[sys.*]', 'minion', 'system.reboot', false],
  ['[cmd.run]', 'minion', 'cmd.run_all', false],
  ["['cmd.run|test.ping']", 'minion', 'cmd.run_all', false],
  ['[cmd.run$]', 'minion', 'cmd.run\n', false],
  ["[{'@jobs': [list_job]}]", 'runner', 'jobs.list_jobs', false],
  ["[{'@wheel': [key.accept]}]", 'wheel', 'key.accept_dict', false],
  ["['@runner', '.*']", 'runner', 'state.orchestrate_single', false],
  ["['@runner', '.*']", 'runner', 'event.send', false],
  ["['@runner', '@wheel', '.*']", 'runner', 'state.orchestrate_single', true],
  ["[{'@runner': [state.orchestrate.*]}]", 'runner', 'state.orchestrate', true],
  ["[{'web*': []}]", 'minion', 'test.ping', false],
] as const)('%s gives the %s function %s: %s', (rules, kind, fun, allowed) => {
  expect(rightsOf(rules).mayCall(kind, bareCall(fun))).toBe(allowed)
})

test.each([
  [{ arg: ['nginx', 'test=true'] }, true],
  [{ arg: ['nginx'], kwarg: { test: true } }, true],
  [{ arg: ['nginx'] }, false],
  [{ arg: ['sshd', 'test=True'] }, false],
  [{ arg: ['nginx', 'test=True'], kwarg: { test: false } }, false],
  [{ arg: ['nginx', 'test=True # or not'] }, false],
  // The first would fill the place of the name.
  [{ arg: ['x=sshd', 'nginx', 'test=True'] }, false],
  [{ arg: ['nginx-extras', 'test=True'] }, false],
  [{ arg: ['nginx\n', 'test=True'] }, false],
  [{ arg: ['nginx', 'test=True', 'pillar={}'] }, false],
  [{ arg: ['nginx', 'test=True'], kwarg: { pillar: {} } }, false],
  [{ arg: ['nginx', { __kwarg__: true, test: true, saltenv: 'x' }] }, false],
  [{ arg: ['nginx', 'prod', 'test=True'] }, false],
  [{ arg: ['nginx', 'test=True', 'prod'] }, false],
  [{ arg: ['nginx', 'test=True', { a: 1 }] }, false],
])('a rule on arguments takes %j: %s', (low, allowed) => {
  const rights = rightsOf("[{'*': [{state.apply: {args: [nginx], kwargs: {test: 'True'}}}]}]")
  const [call] = readSubmission(toDict({ tgt: '*', fun: 'state.apply', ...low })).calls
  expect(rights.mayCall('minion', call)).toBe(allowed)
})

test('a regular expression for ids covers whole ids, and after a not leaves out all that start so', () => {
  const outside = (target: string) =>
    rightsOf(`[{'${target}': [test.ping]}]`).outside(bareCall('test.ping'), ['web1', 'web10', 'db1'])
  expect(outside('E@web1')).toEqual(['web10', 'db1'])
  expect(outside('(E@web1|db) or E@db1')).toEqual(['web10'])
  expect(outside('not E@db')).toEqual(['db1'])
})

test('a refusal tells arguments that no rule allows on a host from a host that no rule covers', () => {
  const rules = "[{web1: [state.apply]}, {'db*': [{state.apply: {args: [pg$]}}]}, {web2: [test.ping]}]"
  const access = new Access(rightsOf(rules), {})
  const { calls } = readSubmission(toDict({ tgt: '*', fun: 'state.apply', arg: ['sshd'] }))
  expect(() => access.admit(calls, ['web1', 'db1'])).toThrow('on db1: no rule allows these arguments there')
  expect(() => access.admit(calls, ['web1', 'web2'])).toThrow('on web2, which the target matches. Narrow the target')
})

test("a runner's rule on arguments also sees the keywords that stand beside fun", () => {
  const rights = rightsOf("[{'@wheel': [{key.accept: {kwargs: {match: 'web\\d+$'}}}]}]")
  const may = (match: string) => rights.mayCall('wheel', readMasterCall(toDict({ fun: 'key.accept', match })))
  expect([may('web7'), may('*')]).toEqual([true, false])
})

test('the blacklist wins over every rule', () => {
  const rights = rightsOf("['.*']", 'publisher_acl_blacklist: {modules: [cmd, test.echo]}')
  expect(['cmd.run', 'test.echo', 'test.ping'].map((fun) => rights.mayCall('minion', bareCall(fun)))).toEqual([
    false,
    false,
    true,
  ])
  expect(rightsOf("['.*']", "publisher_acl_blacklist: {users: ['^(?!sudo_).*$']}").isEmpty).toBe(true)
})

test.each([
  ['api: 0.0.0.0:8000', '--api-plain-http'],
  ['rest_cherrypy: {port: 8000}', '--api-plain-http'],
  ['api: 127.0.0.1:8000\napi_cert: a.pem', 'Give both'],
  ["external_auth: {rest: {'^url': 'https://x'}}", '^command'],
  ["external_auth: {pam: {ann: ['']}}", 'an empty pattern'],
  ["peer: {web1: ['a)|(b']}", 'not a valid regular expression'],
  ['peer_run: {web1: [{manage.up: {kwarg: {}}}]}', 'cannot honour'],
  ["external_auth: {pam: {ann: ['*']}}", 'not a glob'],
  ["external_auth: {pam: {ann: [{'*': [{cmd.run: {arg: [ls]}}]}]}}", 'cannot honour'],
  ["publisher_acl: {ann: [{'I@role:web': [test.ping]}]}", 'by pillar'],
  ["publisher_acl: {ann: [{'web* and': [test.ping]}]}", 'the access rule of ann'],
])('%s stops the start', (yaml, cause) => {
  expect(() => policyOf(yaml)).toThrow(cause)
})

test("Salt's rest_cherrypy settings map to the API's", () => {
  const yaml = 'rest_cherrypy: {port: 8001, ssl_crt: /a.crt, ssl_key: /a.key, webhook_disable_auth: true}'
  expect(settingsOf(yaml).access.api).toEqual({
    listen: { host: '0.0.0.0', port: 8001 },
    tls: { certificateFile: '/a.crt', keyFile: '/a.key' },
    hookNeedsLogin: false,
  })
})

test('each failed login doubles the wait of that address for that user, and memory stays bounded', () => {
  const throttle = new Throttle({ now: () => 0 })
  const waits = Array.from({ length: 12 }, () => {
    throttle.failed('a', 'ann')
    return throttle.waitMs('a', 'ann') / 1000
  })
  expect(waits).toEqual([0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60])
  expect([throttle.waitMs('b', 'ann'), throttle.waitMs('a', 'bob')]).toEqual([0, 0])
  for (let n = 0; n < limits.loginFailuresKept / 3; n++) throttle.failed(`other${n}`, `user${n}`)
  expect(throttle.waitMs('a', 'ann')).toBe(0)
})
