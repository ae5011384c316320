// A real master and six real relays, whose 2,400 minions are stand-ins: keys that sign a made-up answer to each job.
import { writeFileSync } from 'node:fs'
import { grantOf, newSigner, preparedMaster } from '../../scripts/simnet/bench/prepared.ts'
import { Crowd } from '../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import { until } from '../../scripts/simnet/until.ts'
import { batches } from '../../src/core/batches.ts'
import { encode, encodeValue } from '../../src/core/codec.ts'
import { readChecked } from '../../src/core/messages.ts'
import { Signed } from '../../src/core/statements.ts'
import { toValue } from '../../src/core/value.ts'
import { VERSION } from '../../src/core/version.ts'
import { readStatement, signStatement } from '../../src/fleet/signing.ts'
import { makeReport } from '../../src/jobs/reports.ts'
import type { Node } from '../../src/node/node.ts'
import type { World } from '../../src/node/world.ts'
import { addUser, dashboardConfig } from '../../test/support/dashboard.ts'

const SITES = ['ams', 'fra', 'iad', 'lon', 'sfo', 'sin']
const ROLES = { web: 300, db: 60, cache: 40 }
/** Each site's answers come in twenty lots, this far apart. */
const LOT_EVERY_MS = 200

/** Gives a host's return, and a reason if it failed. */
export type Script = (id: string, fun: string) => { value: unknown; reason?: string }

function standIns(site: string) {
  return Object.entries(ROLES).flatMap(([role, count]) =>
    Array.from({ length: count }, (_, at) => ({
      id: `${role}${String(at + 1).padStart(3, '0')}.${site}`,
      role,
      site,
      ...newSigner(),
    })),
  )
}
type StandIn = ReturnType<typeof standIns>[number]

async function enrol({ host: { membership, journal, tables } }: Node, minions: StandIn[]): Promise<string> {
  const { digest } = membership.roster.founding
  membership.issue(...minions.map(({ key, id, site }) => grantOf(key, id, site, 'minion')))
  const grainsOf = ({ role }: StandIn) => ({
    serial: 1,
    grains: encodeValue(toValue({ role, os: 'Debian', osrelease: '12' })),
  })
  await journal.commit(
    minions.map((each) => tables.grains.put(each.key, signStatement(each, digest, 'grains', grainsOf(each)))),
    false,
  )
  return digest
}

export async function largeFleet(fleet: ProcessFleet, script: Script) {
  const minions = SITES.flatMap(standIns)
  const api = await freeAddress()
  const [master, digest] = await preparedMaster(fleet, (node) => enrol(node, minions))
  await master.stop()
  writeFileSync(`${master.dir}/muster.yaml`, JSON.stringify({ id: 'master', ...dashboardConfig(api) }))
  addUser(await master.start().ready(), 'ada')

  const crowd = new Crowd()
  const attachmentsOf = (site: string) => crowd.agents.get(`relay-${site}`).node.hub.attachments
  const answer = (world: World, site: string, signed: Signed): void => {
    const { jid, calls } = readStatement('envelope', signed)
    const shuffled = minions.filter((each) => each.site === site).sort((a, b) => (a.key < b.key ? -1 : 1))
    for (const [turn, lot] of [...batches(shuffled, shuffled.length / 20)].entries()) {
      world.clock.after(turn * LOT_EVERY_MS, () => {
        for (const minion of lot.filter(({ key }) => attachmentsOf(site).get(key))) {
          const { value, reason = null } = script(minion.id, calls[0].fun)
          const details = {
            reason,
            retcode: reason ? 1 : 0,
            value: encodeValue(toValue(value)),
            durationMs: turn * LOT_EVERY_MS,
          }
          const report = signStatement(minion, digest, 'report', makeReport(jid, reason ? 'failed' : 'ok', details))
          attachmentsOf(site).up(minion.key, {
            type: 'up',
            to: signed.by,
            payload: encode({ type: 'report', signed: report }),
          })
        }
      })
    }
  }
  for (const site of SITES) {
    const token = await master.token('--role', 'relay', '--site', site)
    const adapt = (world: World): World => {
      const receive = world.gossip.receive.bind(world.gossip)
      world.gossip.receive = (receiver) =>
        receive((topic, data) => {
          if (topic === site) answer(world, site, readChecked(Signed, data))
          return receiver(topic, data)
        })
      return world
    }
    const settings = { roles: ['relay' as const], listen: null }
    await crowd.start({ root: fleet.root, ids: [`relay-${site}`], join: [master.address], token, settings, adapt })
    const { membership, nonce } = crowd.agents.get(`relay-${site}`).node.host
    const own = minions.filter((each) => each.site === site)
    await until(`the roster on relay-${site}`, () => membership.self && own.every(({ key }) => membership.grant(key)))
    const link = { address: '192.0.2.7:40000', version: VERSION, grainsSerial: 1, clone: null }
    for (const { key } of own) attachmentsOf(site).attach({ key, link: nonce(), boot: nonce(), ...link })
  }
  await until('every minion', async () => Object.keys(await master.json('run', 'manage.up')).length === minions.length)
  return {
    url: `http://${api}/ui`,
    master,
    crowd,
    drop(id: string): void {
      const { key, site } = minions.find((each) => each.id === id)
      attachmentsOf(site).detach(key, 'was reset', false)
    },
  }
}
