import { readlink } from 'node:fs/promises'
import { join } from 'node:path'
import { text } from '../functions/params.ts'
import { declare } from './context.ts'

export const showCurrent = declare({
  name: 'alternatives.show_current',
  help: 'Return the path that an alternative points to, or False.',
  params: { name: text() },
  run: ({ name }) => readlink(join('/etc/alternatives', name)).catch(() => false),
})
