import { existsSync } from 'node:fs'
import { declare } from '../context.ts'
import { editText } from './edit-text.ts'
import { backupOf, lineChange, lineParams } from './line-edit.ts'
import { changeLines } from './line-ends.ts'
import { absolutePath } from './path.ts'

export const line = declare({
  name: 'file.line',
  help: 'Ensure, insert, replace or delete one line, and return the diff, or False if nothing changed.',
  params: { path: absolutePath(), ...lineParams },
  async run(args) {
    const change = lineChange(args)
    if (args.quiet && !existsSync(args.path)) return false
    const diff = await editText(args.path, { backup: backupOf(args) }, (old) => changeLines(old, change))
    return diff !== '' && (!args.show_changes || diff)
  },
})
