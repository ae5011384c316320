import { update as updateFiles } from '../files/runners.ts'
import { declare } from '../runners/context.ts'

export const update = declare({ ...updateFiles, name: 'git_pillar.update', help: 'The same as fileserver.update.' })
