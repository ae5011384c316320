// Times whole commands and jobs. Each throws unless every answer came, so a run that failed is never a fast run.
import { execFile } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { CHILD_ENV, type ProcessHost } from '../process-host.ts'

export type Timer = () => Promise<number>

/** A function, its arguments, and what each minion must answer. */
export interface Question {
  words: string[]
  isRight(answer: unknown): boolean
}

export const PING: Question = { words: ['test.ping'], isRight: (answer) => answer === true }
export const ECHO: Question = { words: ['cmd.run', 'echo hello'], isRight: (answer) => answer === 'hello' }

export const run = promisify(execFile)

/** Acknowledgements follow a job. An operator's next command does not meet them, so neither does a timed one. */
export function rest(): Promise<void> {
  return sleep(400)
}

export async function timed<T>(work: () => Promise<T>): Promise<[ms: number, result: T]> {
  const startMs = performance.now()
  const result = await work()
  return [performance.now() - startMs, result]
}

export async function sample(runs: number, timer: Timer): Promise<number[]> {
  const samples: number[] = []
  while (samples.length < runs) samples.push(await timer())
  return samples
}

/** Takes turns between two timers, so that a drift of the machine falls on both. The first turn only warms up. */
export async function sampleBoth(runs: number, one: Timer, other: Timer): Promise<[number[], number[]]> {
  const ones: number[] = []
  const others: number[] = []
  while (ones.length <= runs) {
    ones.push(await one())
    others.push(await other())
  }
  return [ones.slice(1), others.slice(1)]
}

export function expectCount(what: string, got: number, wanted: number): void {
  if (got !== wanted) throw new Error(`${what}: ${got}, where ${wanted} were expected`)
}

/** `returns` holds each minion's, by its id. */
export function expectAnswers(returns: object, { words, isRight }: Question, wanted: number): void {
  const right = Object.values(returns).filter(isRight)
  expectCount(`answers to ${words.join(' ')}`, right.length, wanted)
}

export async function timeBareNode(): Promise<number> {
  await rest()
  const [ms] = await timed(() => run(process.execPath, ['-e', '0'], { env: CHILD_ENV }))
  return ms
}

export async function timeCommand(master: ProcessHost, question: Question, minions: number): Promise<number> {
  await rest()
  const [ms, { stdout }] = await timed(() => master.run('--out=json', '*', ...question.words))
  expectAnswers(JSON.parse(stdout), question, minions)
  return ms
}

export interface Asking {
  question?: Question
  /** The start deadline, where the master's own would not do. */
  timeoutMs?: number
  /** No target may be `lost`, even for a moment. */
  strict?: boolean
}

/** From the submission to the last result stored: a master shows an outcome only once it is on its disk. */
export async function timeJob(master: ProcessHost, minions: number, asking: Asking = {}): Promise<number> {
  const [ms, answers] = await timed(() =>
    master.askAll((asking.question ?? PING).words, asking.timeoutMs, asking.strict),
  )
  expectCount('minions that answered', answers, minions)
  return ms
}
