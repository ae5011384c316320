export { patternsOf } from './key-policy.ts'
export { Registrar } from './registrar.ts'
