import { type ChildProcess, fork, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { CHILD_ENV } from '../process-host.ts'

/** A thousand nodes in one heap outgrow the young generation that V8 sizes for one. */
const WORKER_FLAGS = ['--min-semi-space-size=64', '--max-semi-space-size=64']

const here = (file: string): string => fileURLToPath(new URL(file, import.meta.url))

/** Processes that are not muster's command: the peers, and the programs in `workers/`. None outlives the benchmark. */
export class Processes {
  readonly root = mkdtempSync(path.join(tmpdir(), 'muster-bench-'))
  readonly #children = new Set<ChildProcess>()
  /** By worker. Two that start together must not both write the file that they run. */
  readonly #bundles = new Map<string, Promise<unknown>>()
  readonly #onExit = (): void => {
    for (const child of this.#children) killGroup(child)
  }

  constructor() {
    process.once('exit', this.#onExit)
    symlinkSync(here('../../../node_modules'), path.join(this.root, 'node_modules'))
  }

  get pids(): (number | undefined)[] {
    return [...this.#children].map(({ pid }) => pid)
  }

  start(program: string, words: string[]): ChildProcess {
    return this.#keep(spawn(program, words, { stdio: 'ignore', env: CHILD_ENV, detached: true }))
  }

  /** Starts `workers/NAME.ts`, bundled as the product is, and resolves once it says that it is ready. */
  async worker(name: string, orders: unknown, words: string[] = []): Promise<ChildProcess> {
    const outfile = path.join(this.root, `${name}.mjs`)
    if (!this.#bundles.has(name)) {
      const js = "import { createRequire as __cr } from 'node:module'; const require = __cr(import.meta.url);"
      const node = { platform: 'node', format: 'esm', external: ['level'] satisfies string[], banner: { js } } as const
      const entryPoints = [here(`workers/${name}.ts`)]
      this.#bundles.set(name, build({ entryPoints, outfile, bundle: true, logLevel: 'warning', ...node }))
    }
    await this.#bundles.get(name)
    const child = this.#keep(fork(outfile, words, { execArgv: WORKER_FLAGS, env: CHILD_ENV, detached: true }))
    await request(child, orders)
    return child
  }

  /** Kills it together with whatever it has started. */
  async kill(child: ChildProcess): Promise<void> {
    if (!this.#children.has(child)) return
    const exited = once(child, 'exit')
    killGroup(child)
    await exited
  }

  async destroy(): Promise<void> {
    await Promise.all([...this.#children].map((child) => this.kill(child)))
    process.off('exit', this.#onExit)
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 })
  }

  #keep(child: ChildProcess): ChildProcess {
    this.#children.add(child)
    const forget = (): boolean => this.#children.delete(child)
    return child.once('exit', forget).once('error', forget)
  }
}

/** Sends a worker a message, and gives its answer. */
export function request(child: ChildProcess, message: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const died = (status: number | null): void => reject(new Error(`a worker ended with status ${status}`))
    child.once('exit', died).once('message', (answer) => {
      child.off('exit', died)
      resolve(answer)
    })
    child.send({ message })
  })
}

function killGroup({ pid }: ChildProcess): void {
  if (pid !== undefined) process.kill(-pid, 'SIGKILL')
}
