export { Returners } from './master.ts'
