import type { ChildProcess } from 'node:child_process'
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import path from 'node:path'
import { parseAddress } from '../../../src/base/address.ts'
import { batches } from '../../../src/base/batches.ts'
import { freeAddress } from '../ports.ts'
import { CHILD_ENV } from '../process-host.ts'
import { until } from '../until.ts'
import { Processes } from './processes.ts'
import { names, type Options } from './rows.ts'
import { expectAnswers, PING, type Question, rest, run, timed } from './timing.ts'

/** Each of Salt's takes seconds. */
export const SALT_RUNS = 3
/** On busy cores Salt gives up on a minion now and then. Such a run is left out, which favours Salt. */
const TRIES = 3
const START_MAX_MS = 300_000
const COMMAND_MAX_MS = 120_000
/** More at once starve the master, and its minions then back off for seconds. */
const STARTS_AT_ONCE = 8

interface Layout {
  minions: number
  syndics: number
  /** For the top master. */
  config?: object
}

interface Master {
  dir: string
  ret_port: number
  publish_port: number
}

/** Salt with its default settings, on loopback and in a temporary directory. */
export class SaltFleet {
  readonly minions: ChildProcess[] = []
  readonly #commands: string
  readonly #processes = new Processes()
  #topDir = ''

  /** `commands` is the directory of `salt`, `salt-master`, `salt-minion` and `salt-syndic`. */
  constructor(commands: string) {
    this.#commands = commands
  }

  async start({ minions, syndics, config }: Layout): Promise<void> {
    const top = await this.#master('master', { order_masters: syndics > 0, ...config })
    this.#topDir = top.dir
    const parents = syndics > 0 ? await Promise.all(names('syndic', syndics).map((id) => this.#syndic(id, top))) : [top]
    const accepted = (): number => parents.flatMap(({ dir }) => readdirSync(`${dir}/pki/master/minions`)).length
    for (const some of batches(names('minion', minions), STARTS_AT_ONCE)) {
      for (const id of some) {
        const dir = this.#configure(id, 'minion', minionOf(parents[this.minions.length % parents.length] ?? top, id))
        this.minions.push(this.#daemon('salt-minion', dir))
      }
      await until("Salt's minions to start", () => accepted() >= this.minions.length, START_MAX_MS)
    }
    await until("Salt's minions to answer", () => this.#timeOnce(PING, minions), START_MAX_MS)
  }

  time(question: Question, answers: number, tries = TRIES): Promise<number> {
    const timing = this.#timeOnce(question, answers)
    return tries > 1 ? timing.catch(() => this.time(question, answers, tries - 1)) : timing
  }

  async #timeOnce(question: Question, answers: number): Promise<number> {
    // Not --static, with which Salt pings the fleet before each job. This prints a line of JSON for each minion.
    const words = ['-c', this.#topDir, '--out=json', '--out-indent=-1', '*', ...question.words]
    await rest()
    // Its exit status is not 0 when a minion is dead, and the answers are checked anyway.
    const [ms, { stdout }] = await timed(() =>
      run(path.join(this.#commands, 'salt'), words, { env: CHILD_ENV, timeout: COMMAND_MAX_MS }).catch(
        (error) => error,
      ),
    )
    const lines = String(stdout)
      .split('\n')
      .filter((line) => line.startsWith('{'))
    expectAnswers(Object.assign({}, ...lines.map((line) => JSON.parse(line))), question, answers)
    return ms
  }

  async killMinion(): Promise<void> {
    const minion = this.minions.pop()
    if (minion) await this.#processes.kill(minion)
  }

  destroy(): Promise<void> {
    return this.#processes.destroy()
  }

  async #master(id: string, more: object): Promise<Master> {
    const ports = { ret_port: await freePort(), publish_port: await freePort() }
    const dir = this.#configure(id, 'master', { id, interface: '127.0.0.1', auto_accept: true, ...ports, ...more })
    this.#daemon('salt-master', dir)
    await until("Salt's master to start", () => readdirSync(`${dir}/sock`).includes('workers.ipc'), START_MAX_MS)
    return { dir, ...ports }
  }

  async #syndic(id: string, top: Master): Promise<Master> {
    const master = await this.#master(id, { syndic_master: '127.0.0.1', syndic_master_port: top.ret_port })
    this.#daemon('salt-syndic', this.#configure(id, 'minion', minionOf(top, id)))
    return master
  }

  #configure(id: string, file: 'master' | 'minion', config: object): string {
    const dir = path.join(this.#processes.root, id)
    mkdirSync(dir, { recursive: true })
    const own = { root_dir: dir, pki_dir: `pki/${file}`, sock_dir: 'sock', user: userInfo().username }
    writeFileSync(path.join(dir, file), JSON.stringify({ ...own, ...config }))
    return dir
  }

  #daemon(name: string, dir: string): ChildProcess {
    return this.#processes.start(path.join(this.#commands, name), ['-c', dir])
  }
}

function minionOf({ ret_port, publish_port }: Master, id: string): object {
  return { id, master: '127.0.0.1', master_port: ret_port, publish_port }
}

async function freePort(): Promise<number> {
  return parseAddress(await freeAddress(), 'address').port
}

/** Null where Salt is not to be measured, or fails. */
export async function withSalt<T>(
  { salt: commands, attempt }: Options,
  layout: Layout,
  measure: (salt: SaltFleet) => Promise<T>,
): Promise<T | null> {
  if (commands === null) return null
  return attempt('Salt', async () => {
    const salt = new SaltFleet(commands)
    try {
      await salt.start(layout)
      return await measure(salt)
    } finally {
      await salt.destroy()
    }
  })
}
