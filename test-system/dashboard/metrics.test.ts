import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { testbed } from '../../test/support/testbed.ts'

const RULES = 'docs/alerts.yml'

function promtool(words: string[], input = '') {
  const { status, stdout, stderr, error } = spawnSync('promtool', words, { input, encoding: 'utf8' })
  return { status, said: `${error ?? ''}${stdout}${stderr}` }
}

test('promtool passes the metrics of a master, a relay and a minion, and the alert rules that use them', async () => {
  const bed = testbed()
  const at = { master: await freeAddress(), relay: await freeAddress(), minion: await freeAddress() }
  // Nothing listens there, so this returner falls behind.
  const returner = { master_job_cache: 'webhook', 'returner.webhook.url': `http://${await freeAddress()}/` }
  const master = await bed.master('master', { metrics: at.master, ...returner })
  const relayFlags = [
    '--relay',
    '--site',
    'east',
    '--join',
    master.address,
    '--token',
    await master.token('--role', 'relay'),
  ]
  const relay = await bed.listener('east-1', [...relayFlags, '--metrics', at.relay])
  bed.minion('web1', [relay.address], await master.token(), { metrics: at.minion })
  await master.answering(1)

  const pages: Record<string, string> = {}
  for (const [role, address] of Object.entries(at)) {
    pages[role] = await (await fetch(`http://${address}/metrics`)).text()
    expect(promtool(['check', 'metrics'], pages[role]), role).toEqual({ status: 0, said: '' })
    expect((await fetch(`http://${address}/readyz`)).status, role).toBe(200)
  }
  expect(pages.master).toContain('muster_minions{site="east",presence="up"} 1')
  expect(pages.master).toContain('muster_returner_failing{returner="webhook"}')
  expect(pages.relay).toContain('muster_attached_minions 1')
  expect(pages.minion).toContain('muster_links{kind="parent"} 1')

  expect(promtool(['check', 'rules', RULES])).toEqual({ status: 0, said: expect.stringContaining('SUCCESS') })
  const served = new Set(Object.values(pages).flatMap((page) => page.match(/^muster_\w+/gm)))
  expect(
    readFileSync(RULES, 'utf8')
      .match(/muster_\w+/g)
      .filter((name) => !served.has(name)),
  ).toEqual([])
})
