// A real master and six real relays, whose 2,400 minions are stand-ins: keys that seal a made-up answer to each job.
import { writeFileSync } from 'node:fs'
import { grantOf, newSigner, preparedMaster } from '../../scripts/simnet/bench/prepared.ts'
import { Crowd } from '../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import { until } from '../../scripts/simnet/until.ts'
import { batches } from '../../src/base/batches.ts'
import { VERSION } from '../../src/base/version.ts'
import { chacha20Poly1305 } from '../../src/fleet/sealing.ts'
import { readStatement, signStatement, unsigned } from '../../src/fleet/signing.ts'
import { makeReport } from '../../src/jobs/reports.ts'
import { askAgent } from '../../src/net/control/client.ts'
import type { World } from '../../src/net/world.ts'
import type { Node } from '../../src/node/node.ts'
import { readChecked } from '../../src/protocol/messages.ts'
import { Signed } from '../../src/protocol/statements.ts'
import { encode, encodeValue } from '../../src/value/codec.ts'
import { toValue } from '../../src/value/value.ts'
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

async function enrol({ membership, journal, tables }: Node, minions: StandIn[]): Promise<void> {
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
}

export async function largeFleet(fleet: ProcessFleet, script: Script) {
  const minions = SITES.flatMap(standIns)
  const api = await freeAddress()
  const [master] = await preparedMaster(fleet, (node) => enrol(node, minions))
  await master.stop()
  writeFileSync(`${master.dir}/muster.yaml`, JSON.stringify({ id: 'master', ...dashboardConfig(api) }))
  addUser(await master.start().ready(), 'ada')

  const crowd = new Crowd()
  const attachmentsOf = (site: string) => crowd.agents.get(`relay-${site}`).node.hub.attachments
  // A relay cannot read an envelope's calls, so the stand-ins on it ask the master.
  const functionOf = async (jid: string): Promise<string> => {
    for await (const reply of askAgent({ configDir: master.dir }, { type: 'job-show', jid }))
      if (reply.type === 'job') return reply.job.calls[0].fun
    throw new Error(`the master has no job ${jid}`)
  }
  const answer = async (world: World, site: string, signed: Signed): Promise<void> => {
    const { jid } = readStatement('envelope', signed)
    const fun = await functionOf(jid)
    const shuffled = minions.filter((each) => each.site === site).sort((a, b) => (a.key < b.key ? -1 : 1))
    for (const [turn, lot] of [...batches(shuffled, shuffled.length / 20)].entries()) {
      world.clock.after(turn * LOT_EVERY_MS, () => {
        for (const minion of lot.filter(({ key }) => attachmentsOf(site).get(key))) {
          const { value, reason = null } = script(minion.id, fun)
          const details = {
            reason,
            retcode: reason ? 1 : 0,
            value: encodeValue(toValue(value)),
            durationMs: turn * LOT_EVERY_MS,
          }
          const report = unsigned(minion.key, 'report', makeReport(jid, reason ? 'failed' : 'ok', details))
          const { up } = minion.exchange(signed.by, 'minion')
          const box = chacha20Poly1305.seal(up, encode({ type: 'report', signed: report }))
          attachmentsOf(site).up(minion.key, {
            type: 'up',
            to: signed.by,
            payload: encode({ type: 'sealed-up', box }),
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
          if (topic === site) void answer(world, site, readChecked(Signed, data))
          return receiver(topic, data)
        })
      return world
    }
    const settings = { roles: ['relay' as const], listen: null }
    await crowd.start({ root: fleet.root, ids: [`relay-${site}`], join: [master.address], token, settings, adapt })
    const { membership, nonce } = crowd.agents.get(`relay-${site}`).node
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
