import { declare } from './context.ts'
import { update as updateFiles } from './fileserver.ts'

export const update = declare({ ...updateFiles, name: 'git_pillar.update', help: 'The same as fileserver.update.' })
