export { reactorOptions } from './options.ts'
