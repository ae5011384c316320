export { Audit } from './trail.ts'
