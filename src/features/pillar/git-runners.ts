import { updateFiles } from '../files/index.ts'
import { declare } from '../runner.ts'

export const update = declare({ ...updateFiles, name: 'git_pillar.update', help: 'The same as fileserver.update.' })
