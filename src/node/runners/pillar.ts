import { Denied } from '../../api/access/rights.ts'
import { typedCall } from '../../core/calls.ts'
import { MusterError } from '../../core/errors.ts'
import { text } from '../../core/params.ts'
import { toDict } from '../../core/value.ts'
import { decryptedIn, PillarFault } from '../../states/pillar-compiler.ts'
import { pillarFiles, pillarOf } from '../master/pillars.ts'
import { declare } from './context.ts'

export const showPillar = declare({
  name: 'pillar.show_pillar',
  help: "Compile a minion's pillar here, as it would get it.",
  params: { minion: text(), pillarenv: text().optional() },
  async run({ minion: id, pillarenv = null }, { master, signal, stepGuard: guard, user, notice, secrets }) {
    const items = typedCall('pillar.items', [], toDict(pillarenv === null ? {} : { pillarenv }))
    const readsAll = guard?.mayRun(items, null) ?? true
    // An orchestration's pillar has an id that a rule's glob may happen to match.
    if (!readsAll && !(master.host.membership.roster.holder(id) && guard?.mayRun(items, id)))
      throw new Denied(`${user} may not see the pillar of ${id}: that needs the right to pillar.items there.`)
    const { self } = master.host.membership
    const grant = [...master.selection.minions(), self, self && { ...self, id: `${self.id}_master` }].find(
      (each) => each?.id === id,
    )
    if (!grant) throw new MusterError('usage', `There is no minion '${id}'. List them with: muster key -L`)
    const files = pillarFiles(master.host, await master.host.bulk?.revisions?.newest(signal))
    const compiled = pillarOf(master.host, grant, { id, grains: master.grains.of(grant), pillarenv }, files, signal)
    const noted = compiled.finally(async () => {
      if (await master.heldGrains.holdOn(grant))
        notice(`changed grains of ${id} are held, and left out: muster why ${id}`)
    })
    const pillar = await noted.catch((error) => {
      if (!(error instanceof PillarFault)) throw error
      // The detail quotes a file, which may hold other hosts' secrets.
      const place = error.message && ` The fault is in ${error.message}.`
      throw new MusterError('failed', readsAll ? error.detail : `The pillar of ${id} does not compile.${place}`)
    })
    for (const secret of decryptedIn(pillar)) secrets.push(secret)
    return pillar
  },
})
