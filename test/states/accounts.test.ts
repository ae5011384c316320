// What the account states ask of the shadow tools, which stand-ins note down. test-system/modules runs the real ones.
import { expect, test } from 'vitest'
import { brief } from './masterless.ts'
import { preparedHost } from './prepared-host.ts'

function withAccount() {
  const host = preparedHost('touch asked')
  host.standIn(
    'getent',
    `case $2:$3 in
passwd:probe) echo "probe:x:4001:4002::$PWD:/bin/sh";;
group:probes) echo probes:x:4003:;;
*) exit 2;;
esac`,
  )
  for (const tool of ['usermod', 'userdel']) host.standIn(tool, `echo ${tool} "$@" >> asked`)
  return host
}

test.each([
  ['uid: 4009', 'allow_uid_change'],
  ['uid: 4009, allow_gid_change: true', 'allow_uid_change'],
  ['gid: probes', 'allow_gid_change'],
  ['uid: 4009, gid: probes, allow_uid_change: true', 'allow_gid_change'],
])('user.present with %s does not part a user from their files', (args, cause) =>
  withAccount().fails(`user.present: [name: probe, shell: /bin/false, ${args}]`, cause),
)

test.each([
  ['present: [name: probe, uid: 4009, allow_uid_change: true]', 'usermod -u 4009 -- probe'],
  ['present: [name: probe, gid: probes, allow_gid_change: true]', 'usermod -g probes -- probe'],
  ['absent: [name: probe]', 'userdel -- probe'],
  ['absent: [name: probe, purge: true]', 'userdel -r -- probe'],
])('user.%s runs only %s, and not in a test run', async (state, command) => {
  const host = withAccount()
  const runs = [await host.apply(`user.${state}`, 'test=True'), await host.apply(`user.${state}`)]
  expect([...runs.map(brief), host.text('asked')]).toEqual(['a?', 'a*', `${command}\n`])
})
