export { accessOptions } from './options.ts'
