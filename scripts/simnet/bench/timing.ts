// Times whole commands and jobs. Each throws unless every answer came, so a run that failed is never a fast run.
import { execFile } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { ask } from '../../../src/cli/client.ts'
import type { Request } from '../../../src/core/control.ts'
import type { Outcome } from '../../../src/core/outcome.ts'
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

interface Asking {
  question?: Question
  /** The start deadline, where the master's own would not do. */
  timeoutMs?: number
}

/** Asks every minion through the control socket. A master shows an outcome only once it is on its disk. */
async function askAll(master: ProcessHost, { question = PING, timeoutMs }: Asking = {}): Promise<Outcome[]> {
  const [fun = '', ...words] = question.words
  const request: Request = {
    type: 'exec',
    submission: {
      target: { type: 'glob', expression: '*', delimiter: ':', site: null },
      calls: [{ fun, words, unparsed: [], typed: null }],
      timeoutMs: timeoutMs ?? null,
      deliverWithinMs: null,
      rollout: null,
      subset: null,
      safeLimit: null,
      safeWindow: null,
    },
    user: 'bench',
    detach: false,
    stream: false,
  }
  const outcomes = new Map<string, Outcome>()
  const options = { 'config-dir': master.dir, 'data-dir': undefined, 'log-level': undefined }
  for await (const reply of ask(options, request)) {
    if (reply.type === 'targets') for (const { id, outcome } of reply.targets) outcomes.set(id, outcome)
  }
  return [...outcomes.values()]
}

function countOf(outcomes: Outcome[], wanted: Outcome): number {
  return outcomes.filter((outcome) => outcome === wanted).length
}

/** From the submission to the last result stored. */
export async function timeJob(master: ProcessHost, minions: number, asking?: Asking): Promise<number> {
  const [ms, outcomes] = await timed(() => askAll(master, asking))
  expectCount('minions that answered', countOf(outcomes, 'ok'), minions)
  return ms
}
