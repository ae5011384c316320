export { Mine } from './master.ts'
export { mineAnswer, mineQuestion, searchParams } from './search.ts'
