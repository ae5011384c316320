export { DetachedCalls } from './detached-calls.ts'
export { masterJobContext } from './job-context.ts'
export { startCall } from './master-call.ts'
export { runRunner } from './run.ts'
