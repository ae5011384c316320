import { MusterError } from '../../core/errors.ts'
import { text } from '../../core/params.ts'
import { PillarFault } from '../../states/pillar-compiler.ts'
import { compileFor, pillarFiles } from '../master/pillars.ts'
import { declare } from './context.ts'

export const showPillar = declare({
  name: 'pillar.show_pillar',
  help: "Compile a minion's pillar here, from the grains that it last sent.",
  params: { minion: text(), pillarenv: text().optional() },
  async run({ minion: id, pillarenv = null }, { master, signal }) {
    const { self } = master.host.membership
    const grant = [...master.selection.minions(), self, self && { ...self, id: `${self.id}_master` }].find(
      (each) => each?.id === id,
    )
    if (!grant) throw new MusterError('usage', `There is no minion '${id}'. List them with: muster key -L`)
    const files = pillarFiles(master.host, await master.host.bulk?.revisions?.newest(signal))
    const compiled = compileFor(master.host, { id, grains: master.grains.of(grant), pillarenv }, files, signal)
    return compiled.catch((error) => {
      throw error instanceof PillarFault ? new MusterError('failed', error.detail) : error
    })
  },
})
