import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Reply } from '../../src/features/control.ts'
import type { StatusView } from '../../src/features/status/protocol.ts'
import { askAgent, currentUser } from '../../src/net/control/client.ts'
import type { Outcome } from '../../src/protocol/outcome.ts'
import { until } from './until.ts'

export const MUSTER_BIN = fileURLToPath(new URL('../../dist/muster.js', import.meta.url))

/** Nothing here speaks TLS, and reading extra certificates doubles the time that Node.js takes to start. */
export const CHILD_ENV = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, SUDO_USER: undefined }

export interface Finished {
  status: number | null
  stdout: string
  stderr: string
}

/** A command that is still running. `stdout` and `stderr` grow as it prints. */
export interface Running extends Omit<Finished, 'status'> {
  process: ChildProcess
  done: Promise<Finished>
}

/** A line of `--out=jsonl`. */
export interface Line {
  jid: string
  id: string
  outcome: Outcome
  reason: string | null
  retcode: number | null
  return: unknown
  via: string[] | null
}

export function linesById(stdout: string): Record<string, Line> {
  const lines: Line[] = stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
  return Object.fromEntries(lines.map((line) => [line.id, line]))
}

/** One host: a config directory, its agent as a real process, and its command line. */
export class ProcessHost {
  readonly id: string
  readonly dir: string
  /** Where it listens; empty for a minion. */
  readonly address: string
  flags: string[]
  /** What the agent is run under, such as `ip netns exec NAME`. */
  wrapper: string[] = []
  /** What Node.js is given in place of the `muster` bin to start the agent, such as a preload and then the bin. */
  entry: string[] = [MUSTER_BIN]
  process: ChildProcess | undefined
  exited: Promise<number | null> = Promise.resolve(null)
  readonly #commands = new Set<ChildProcess>()

  constructor(dir: string, config: { id: string } & Record<string, unknown>, flags: string[], address = '') {
    this.id = config.id
    this.dir = dir
    this.address = address
    this.flags = flags
    mkdirSync(dir, { recursive: true })
    writeFileSync(path.join(dir, 'muster.yaml'), JSON.stringify(config, null, 2))
  }

  get running(): boolean {
    return this.process?.exitCode === null && this.process.signalCode === null
  }

  start(): this {
    const log = openSync(path.join(this.dir, 'agent.log'), 'a')
    const [program = '', ...words] = [
      ...this.wrapper,
      process.execPath,
      ...this.entry,
      'agent',
      '-c',
      this.dir,
      ...this.flags,
    ]
    this.process = spawn(program, words, { stdio: ['ignore', log, log], env: CHILD_ENV })
    this.exited = once(this.process, 'exit').then(([status]) => status)
    closeSync(log)
    return this
  }

  /** Resolves once the agent answers on its control socket. */
  async ready(): Promise<this> {
    await until(`${this.id} to start`, async () => !this.running || (await this.status()))
    if (!this.running) throw new Error(`${this.id} stopped:\n${this.log()}`)
    return this
  }

  /** Through the control socket, as is `askAll`: a command for each look would take the cores from what is awaited. */
  async status(): Promise<StatusView> {
    for await (const reply of askAgent<Reply>({ configDir: this.dir }, { type: 'status' }))
      if (reply.type === 'status') return reply.status
    throw new Error(`${this.id} gave no status`)
  }

  /**
   * Gives how many minions answered `ok`. `timeoutMs` is the start deadline, if not the master's own. `strict` throws
   * for a target that is `lost` even for a moment.
   */
  async askAll([fun = '', ...words]: string[], timeoutMs: number | null = null, strict = false): Promise<number> {
    const submission = {
      target: { type: 'glob', expression: '*', delimiter: ':', site: null } as const,
      calls: [{ fun, words, unparsed: [], typed: null }],
      timeoutMs,
      deliverWithinMs: null,
      rollout: null,
      subset: null,
      safeLimit: null,
      safeWindow: null,
    }
    const request = { type: 'exec', submission, user: currentUser(), detach: false, stream: false } as const
    let answers = 0
    for await (const reply of askAgent<Reply>({ configDir: this.dir }, request)) {
      if (reply.type !== 'targets') continue
      answers += reply.targets.filter(({ outcome }) => outcome === 'ok').length
      const wronged = strict && reply.targets.find(({ outcome }) => outcome === 'lost' || outcome === 'refused')
      if (wronged) throw new Error(`${wronged.id} was ${wronged.outcome}: ${wronged.reason}`)
    }
    return answers
  }

  signal(name: NodeJS.Signals): void {
    if (this.running) this.process?.kill(name)
  }

  /** Resolves to the exit status. */
  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.signal(signal)
    return this.exited
  }

  kill(): Promise<number | null> {
    return this.stop('SIGKILL')
  }

  /** Kills the agent, and every command that is still running. */
  destroy(): Promise<unknown> {
    for (const command of this.#commands) command.kill('SIGKILL')
    return this.kill()
  }

  log(): string {
    return readFileSync(path.join(this.dir, 'agent.log'), 'utf8')
  }

  /** Starts `muster WORDS` on this host. */
  begin(...words: string[]): Running {
    const child = spawn(process.execPath, [MUSTER_BIN, '-c', this.dir, ...words], {
      stdio: ['ignore', 'pipe', 'pipe'],
      env: CHILD_ENV,
    })
    this.#commands.add(child)
    const done = once(child, 'close').then(([status]) => {
      this.#commands.delete(child)
      return { status, stdout: running.stdout, stderr: running.stderr }
    })
    const running: Running = { process: child, stdout: '', stderr: '', done }
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        running[name] += text
      })
    }
    return running
  }

  run(...words: string[]): Promise<Finished> {
    return this.begin(...words).done
  }

  async json(...words: string[]): Promise<unknown> {
    const { stdout, stderr } = await this.run('--out=json', ...words)
    if (!stdout) throw new Error(`muster ${words.join(' ')} printed nothing: ${stderr}`)
    return JSON.parse(stdout)
  }

  /** Runs `exec`, `job show` or `job watch`, and gives each target's line by id. */
  async lines(...words: string[]): Promise<Record<string, Line>> {
    return linesById((await this.run('--out=jsonl', ...words)).stdout)
  }

  /** Submits a job with `--async`, and gives its jid. */
  async submit(...words: string[]): Promise<string> {
    const { stdout, stderr } = await this.run('--async', ...words)
    const [jid] = /\d{20}/.exec(stdout) ?? []
    if (!jid) throw new Error(`the job was not submitted: ${stderr}`)
    return jid
  }

  token(...flags: string[]): Promise<string> {
    return until('a token', async () => {
      const { status, stdout, stderr } = await this.run('key', 'token', ...flags)
      if (status !== 0) throw new Error(stderr)
      return stdout.trim()
    })
  }

  /** Waits until exactly this many minions answer a ping from this master. */
  async answering(count: number): Promise<void> {
    const isUp = async (): Promise<boolean> => ((await this.status()).minions?.up ?? 0) >= count
    const answer = async (): Promise<boolean> => (await this.askAll(['test.ping'], 2000)) === count
    await until(`${count} minions to answer ${this.id}`, async () => (await isUp()) && answer())
  }
}
