import { randomBytes } from 'node:crypto'
import { expect, onTestFinished, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { limits } from '../../../src/base/limits.ts'
import { Registrar } from '../../../src/features/enrolment/registrar.ts'
import { ed25519 } from '../../../src/fleet/keys.ts'
import { NO_FLEET, signStatement } from '../../../src/fleet/signing.ts'
import { testbed } from '../../support/testbed.ts'

test('a flood of keys pushes out neither one from elsewhere, nor one at its address that still asks', async () => {
  const { pendingKeysMax } = limits
  Object.assign(limits, { pendingKeysMax: 200 })
  onTestFinished(() => void Object.assign(limits, { pendingKeysMax }))
  const bed = testbed()
  await bed.minions(['master'], [], null, { settings: { roles: ['master'], listen: { host: '127.0.0.1', port: 0 } } })
  const { hub, membership, master } = bed.crowd.agents.get('master').node
  const registrar = master.parts.get(Registrar)
  await until('the master to have a route to itself', () => hub.router.routes.has(membership.key))
  function applicant(id: string, address: string) {
    const signer = ed25519.signer(randomBytes(32))
    const claim = signStatement(signer, NO_FLEET, 'claim', { key: signer.key, id, site: null, roles: ['minion'] })
    const ask = () => hub.router.send(membership.key, { type: 'enrol', claim, proof: null, address, lead: false })
    ask()
    return { key: signer.key, ask }
  }
  const elsewhere = applicant('elsewhere', '192.0.2.1:1')
  const patient = applicant('patient', '192.0.2.2:1')
  const flood = []
  for (let count = 0; count < limits.pendingKeysMax + 10; count++) {
    flood.push(applicant(`flood${count}`, `192.0.2.2:${count}`))
    if (count === 100) patient.ask()
  }
  await until('the last to be listed', () => registrar.view(flood.at(-1).key))
  expect(registrar.pendingCount).toBe(limits.pendingKeysMax)
  const states = [elsewhere, patient, flood[0]].map(({ key }) => registrar.view(key)?.state)
  expect(states).toEqual(['pending', 'pending', undefined])
})
