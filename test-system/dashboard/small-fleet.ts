// A master, two relays and eight real minions, of which web2 is a process that can be killed.

import { mkdirSync, writeFileSync } from 'node:fs'
import type { Browser } from 'playwright-core'
import { Crowd } from '../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import { until } from '../../scripts/simnet/until.ts'
import { toDict } from '../../src/value/value.ts'
import { addUser, dashboardConfig } from '../../test/support/dashboard.ts'
import { launch, visit } from './browser.ts'

const SITES = { east: ['web1', 'web3', 'db1'], west: ['web4', 'web5', 'db2', 'cache1'] }

export async function smallFleet(fleet: ProcessFleet, grains: object = {}) {
  const api = await freeAddress()
  const states = `${fleet.root}/states`
  mkdirSync(states)
  const master = await fleet.master('master', { ...dashboardConfig(api), file_roots: { base: [states] } })
  addUser(master, 'ada')
  const [east, west] = await Promise.all(Object.keys(SITES).map((site) => fleet.relay(master, `relay-${site}`, site)))
  const token = await master.token()
  const crowd = new Crowd()
  let knocks = 0
  const join = (id: string, through: string, withToken: string | null, folder = 'crowd') => {
    const settings = { grains: toDict({ role: id.replace(/\d+$/, ''), ...grains }) }
    return crowd.start({ root: `${fleet.root}/${folder}`, ids: [id], join: [through], token: withToken, settings })
  }
  const web2 = fleet.minion('web2', [east.address], token, { grains: { role: 'web' } })
  await Promise.all([
    ...SITES.east.map((id) => join(id, east.address, token)),
    ...SITES.west.map((id) => join(id, west.address, token)),
  ])
  const withGrains = async () => Object.keys(await master.json('-G', 'role:*', '--preview-target')).length === 8
  await until('eight minions with their grains', withGrains)
  return {
    url: `http://${api}/ui`,
    master,
    web2,
    crowd,
    /** Starts a minion with no token, whose key is then pending. */
    knock: (id: string) => join(id, east.address, null, `stranger-${knocks++}`),
    writeState: (name: string, text: string) => writeFileSync(`${states}/${name}.sls`, text),
  }
}

/** The fleet, and a browser in which ada has logged in. `close` ends both, and the testbed. */
export async function visitSmallFleet(bed: ProcessFleet) {
  let fleet: Awaited<ReturnType<typeof smallFleet>> | undefined
  let browser: Browser | undefined
  const close = async () => {
    await browser?.close()
    await fleet?.crowd.stop()
    await bed.destroy()
  }
  try {
    fleet = await smallFleet(bed)
    browser = await launch()
    return { fleet, browser, page: await visit(browser, fleet.url, 'ada'), close }
  } catch (error) {
    await close()
    throw error
  }
}
