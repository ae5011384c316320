export type { NodeView } from './protocol.ts'
export { HostQuery } from './protocol.ts'
