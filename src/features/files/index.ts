export { filesOptions } from './options.ts'
export { update as updateFiles } from './runners.ts'
