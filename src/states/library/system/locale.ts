import { existsSync } from 'node:fs'
import { MusterError } from '../../../base/errors.ts'
import { param } from '../../../functions/params.ts'
import { lines, runTool, which } from '../../../os/processes/program.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { applyPlan, change, unchanged } from '../../plan.ts'
import { editLines } from '../file/edit-file.ts'
import { readLines, withEntry } from '../text-file.ts'

const WANTED_LIST = '/etc/locale.gen'

const name = param('a locale such as en_US.UTF-8', true, (value) =>
  typeof value === 'string' && /^\w[\w.@-]*( [\w.-]+)?$/.test(value) ? value : undefined,
)

/** As `locale -a` writes it: `en_US.UTF-8 UTF-8` is `en_US.utf8`. */
const listedAs = (locale: string) =>
  locale.replace(/ .*/, '').replace(/\.[^@]*/, (codeset) => codeset.toLowerCase().replaceAll('-', ''))

async function isGenerated(locale: string, { session }: StateContext): Promise<boolean> {
  return lines(await runTool(['locale', '-a'], session.host)).some((each) => listedAs(each) === listedAs(locale))
}

async function generate(locale: string, context: StateContext): Promise<void> {
  const supported = await readLines('/usr/share/i18n/SUPPORTED')
  const entry = supported.find((line) => listedAs(line) === listedAs(locale))
  if (!entry && supported.length > 0)
    throw new MusterError('failed', `This host does not support the locale ${locale}.`)
  const { host } = context.session
  if (entry && existsSync(WANTED_LIST) && (await which('locale-gen'))) {
    const isIt = (line: string) => line.replace(/^\s*#/, '').trim() === entry
    await applyPlan(await editLines({ name: WANTED_LIST }, context, (all) => withEntry(all, isIt, entry)))
    await runTool(['locale-gen'], host)
    return
  }
  const [short = locale, charmap = /\.([^@]+)/.exec(short)?.[1] ?? 'ISO-8859-1'] = (entry ?? locale).split(' ')
  await runTool(['localedef', '-i', short.replace(/\.[^@]*/, ''), '-f', charmap, short], host)
}

export const present = declareState({
  name: 'locale.present',
  help: 'Generate a locale.',
  params: { name },
  async plan({ name }, context) {
    if (await isGenerated(name, context)) return unchanged(`Locale ${name} is present`)
    const difference = { resource: 'locale', name, old: null, new: 'generated' }
    return change(difference, [`Locale ${name}`, 'generated'], { locale: name }, () => generate(name, context))
  },
})

export const system = declareState({
  name: 'locale.system',
  help: "Set the host's default locale.",
  params: { name },
  async plan({ name }, context) {
    const file = context.session.grains.get('os_family') === 'Debian' ? '/etc/default/locale' : '/etc/locale.conf'
    const isLang = (line: string) => line.startsWith('LANG=')
    const current = (await readLines(file)).findLast(isLang)?.slice('LANG='.length).replace(/["']/g, '')
    if (current === name) return unchanged(`The system's locale is ${name}`)
    const edit = await editLines({ name: file, create: true }, context, (all) =>
      withEntry(all, isLang, `LANG="${name}"`),
    )
    const difference = { resource: 'system locale', name: file, old: current, new: name }
    return change(difference, [`Locale ${name}`, 'set'], { locale: name }, () => applyPlan(edit))
  },
})
