export { Denied } from './rights.ts'
