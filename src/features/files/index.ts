export { update as updateFiles } from './runners.ts'
