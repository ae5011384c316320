export { patternsOf } from './key-policy.ts'
export { enrolmentOptions } from './options.ts'
export { Registrar } from './registrar.ts'
