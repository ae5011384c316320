export { describeHold, HeldGrains } from './held-grains/held-grains.ts'
export { servePillar } from './serve.ts'
