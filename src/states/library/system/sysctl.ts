import { existsSync } from 'node:fs'
import { readFile, writeFile } from 'node:fs/promises'
import { param, text } from '../../../functions/params.ts'
import { runsSystemd } from '../../../os/systemd.ts'
import { declareState } from '../../declare.ts'
import { applyPlan, blocked, change, unchanged } from '../../plan.ts'
import { name as path } from '../file/attributes.ts'
import { editLines } from '../file/edit-file.ts'
import { withEntry } from '../text-file.ts'

const name = param('a key such as vm.swappiness', true, (value) =>
  typeof value === 'string' && /^[\w-]+([./][\w:@-]+)+$/.test(value) ? value : undefined,
)

const plain = (value: string) => value.trim().split(/\s+/).join(' ')

export const present = declareState({
  name: 'sysctl.present',
  help: 'Set a kernel parameter, now and at boot.',
  params: { name, value: text(), config: path.optional() },
  async plan({ name, value, config }, context) {
    // Where dots divide the key, a slash stands for a dot within a part, as in a VLAN's name.
    const file = `/proc/sys/${/^[^/]*\./.test(name) ? name.replace(/[./]/g, (mark) => (mark === '.' ? '/' : '.')) : name}`
    if (!existsSync(file))
      return blocked(`This kernel has no parameter ${name} yet`, `This kernel has no parameter ${name}.`)
    const live = plain(await readFile(file, 'utf8'))
    // The file that Salt uses, so that a converged host stays as it is.
    const stored = config ?? (runsSystemd() ? '/etc/sysctl.d/99-salt.conf' : '/etc/sysctl.conf')
    const edit = await editLines({ name: stored, create: true, makedirs: true }, context, (lines) => {
      const isIt = (line: string) => line.split('=')[0]?.trim() === name
      const same = lines.find((line) => isIt(line) && plain(line.slice(line.indexOf('=') + 1)) === plain(value))
      return withEntry(lines, isIt, same ?? `${name} = ${plain(value)}`)
    })
    const isLive = live === plain(value)
    if (isLive && edit.kind === 'unchanged') return unchanged(`${name} is ${value}`)
    const differences = [
      ...(isLive ? [] : [{ resource: 'sysctl', name, old: live, new: plain(value) }]),
      ...(edit.kind === 'change' ? edit.differences : []),
    ]
    return change(differences, [name, `set to ${value}`], { [name]: value }, async () => {
      if (!isLive) await writeFile(file, `${value}\n`)
      await applyPlan(edit)
    })
  },
})
