import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { masterless, writeFiles } from '../../test/states/masterless.ts'

if (!existsSync('/run/throw-away-root'))
  throw new Error('These tests change their host. Start them with test-system/modules/run.')

test('a unit is enabled and disabled where systemd is not running, as in an image', async () => {
  writeFiles('/etc/systemd/system', {
    'offline.service': '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n',
  })
  for (const fun of ['enabled', 'disabled']) {
    expect(await masterless().thrice(`offline: service.${fun}`)).toEqual(['offline?', 'offline*', 'offline'])
    expect(existsSync('/etc/systemd/system/multi-user.target.wants/offline.service')).toBe(fun === 'enabled')
  }
})
