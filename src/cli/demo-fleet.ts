// The demo's agents: real processes on loopback, in a temporary directory.
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import net from 'node:net'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { MusterError } from '../base/errors.ts'

const START_TIMEOUT_MS = 90_000
const POLL_MS = 100

export class DemoFleet {
  readonly #root = mkdtempSync(path.join(tmpdir(), 'muster-demo-'))
  readonly #agents = new Map<string, ChildProcess>()
  readonly #signal: AbortSignal

  constructor(signal: AbortSignal) {
    this.#signal = signal
    // This also covers a crash and a closed pipe, where nothing can be awaited.
    process.once('exit', () => this.#remove())
  }

  dirOf(id: string): string {
    return path.join(this.#root, id)
  }

  pidOf(id: string): number | undefined {
    return this.#agents.get(id)?.pid
  }

  write(id: string, files: Record<string, string>): void {
    for (const [name, text] of Object.entries(files)) {
      const file = path.join(this.dirOf(id), name)
      mkdirSync(path.dirname(file), { recursive: true })
      writeFileSync(file, text)
    }
  }

  start(id: string, flags: string[], config: object = {}): void {
    const dir = this.dirOf(id)
    this.write(id, { 'muster.yaml': JSON.stringify({ id, ...config }) })
    const log = openSync(path.join(dir, 'agent.log'), 'a')
    const argv = [...process.argv.slice(1, 2), 'agent', '-c', dir, ...flags]
    this.#agents.set(id, spawn(process.execPath, argv, { stdio: ['ignore', log, log] }))
    closeSync(log)
  }

  /** Runs a command on the master, with this process's terminal. */
  async run(words: string[]): Promise<void> {
    const argv = [...process.argv.slice(1, 2), '-c', this.dirOf('master'), ...words]
    const [status] = await once(spawn(process.execPath, argv, { stdio: 'inherit', signal: this.#signal }), 'exit')
    if (status !== 0) throw new MusterError('failed', `the demo's command ended with status ${status}.`)
  }

  async until<T>(what: string, attempt: () => Promise<T | false>): Promise<T> {
    const deadlineMs = performance.now() + START_TIMEOUT_MS
    while (performance.now() < deadlineMs) {
      const result = await attempt().catch(() => false as const)
      if (result !== false) return result
      const [id] = [...this.#agents].find(([, agent]) => hasEnded(agent)) ?? []
      if (id !== undefined) {
        const lastLine = readFileSync(path.join(this.dirOf(id), 'agent.log'), 'utf8')
          .trim()
          .split('\n')
          .at(-1)
        throw new MusterError('failed', `the demo's ${id} stopped: ${lastLine}`)
      }
      await sleep(POLL_MS, undefined, { signal: this.#signal })
    }
    throw new MusterError('failed', `the demo gave up waiting for ${what}.`)
  }

  async stop(): Promise<void> {
    const running = [...this.#agents.values()].filter((agent) => !hasEnded(agent))
    for (const agent of running) agent.kill()
    await Promise.all(running.map((agent) => once(agent, 'exit')))
    this.#remove()
  }

  #remove(): void {
    for (const agent of this.#agents.values()) agent.kill('SIGKILL')
    rmSync(this.#root, { recursive: true, force: true, maxRetries: 5 })
  }
}

function hasEnded(agent: ChildProcess): boolean {
  return agent.exitCode !== null || agent.signalCode !== null
}

export async function freeAddress(): Promise<string> {
  const server = net.createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const address = server.address()
  await new Promise((resolve) => server.close(resolve))
  return `127.0.0.1:${typeof address === 'object' ? address?.port : address}`
}
