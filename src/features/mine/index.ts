export { Mine } from './master.ts'
export { mineOptions } from './options.ts'
export { isMineRequest } from './protocol.ts'
export { mineAnswer, mineQuestion, searchParams } from './search.ts'
