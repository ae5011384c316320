import { MusterError } from '../../base/errors.ts'
import { text } from '../../functions/params.ts'
import { typedCall } from '../../protocol/calls.ts'
import { Denied } from '../../protocol/control/caller.ts'
import { toDict } from '../../value/value.ts'
import { declare } from '../runner.ts'
import { pillarFiles } from './compile-for.ts'
import { decryptedIn, PillarFault } from './compiler.ts'
import { HeldGrains } from './held-grains/held-grains.ts'
import { pillarOf } from './serve.ts'

export const showPillar = declare({
  name: 'pillar.show_pillar',
  help: "Compile a minion's pillar here, as it would get it.",
  params: { minion: text(), pillarenv: text().optional() },
  async run({ minion: id, pillarenv = null }, { master, signal, stepPermissions: permissions, user, notice, secrets }) {
    const items = typedCall('pillar.items', [], toDict(pillarenv === null ? {} : { pillarenv }))
    const readsAll = permissions.mayRun(items, null)
    // The id must be a real host's: a rule's glob may happen to match the id of an orchestration's pillar.
    if (!readsAll && !(master.membership.roster.holder(id) && permissions.mayRun(items, id)))
      throw new Denied(`${user} may not see the pillar of ${id}: that needs the right to pillar.items there.`)
    const { self } = master.membership
    const grant = [...master.selection.minions(), self, self && { ...self, id: `${self.id}_master` }].find(
      (each) => each?.id === id,
    )
    if (!grant) throw new MusterError('usage', `There is no minion '${id}'. List them with: muster key -L`)
    const files = pillarFiles(master, await master.bulk?.revisions?.newest(signal))
    const compiled = pillarOf(master, grant, { id, grains: master.grains.of(grant), pillarenv }, files, signal)
    const noted = compiled.finally(async () => {
      if (await master.parts.get(HeldGrains).holdOn(grant))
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
