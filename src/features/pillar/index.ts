export { describeHold, HeldGrains } from './held-grains/held-grains.ts'
export { PillarRefresher } from './minion.ts'
export { servePillar } from './serve.ts'
