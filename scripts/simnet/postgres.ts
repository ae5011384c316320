// A PostgreSQL server on loopback, in a temporary directory, with the tables that the manual gives.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  chownSync,
  closeSync,
  existsSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import pg from 'pg'
import { freeAddress } from './ports.ts'
import { until } from './until.ts'

const DEBIAN_DIR = '/usr/lib/postgresql'
/** PostgreSQL will not run as root. */
const NOBODY = 65534
const OWNER = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {}

/** The directory of its programs, if it is installed. */
export function findPostgres(): string | undefined {
  const debian = existsSync(DEBIAN_DIR)
    ? readdirSync(DEBIAN_DIR).map((version) => path.join(DEBIAN_DIR, version, 'bin'))
    : []
  return [...debian, ...(process.env.PATH ?? '').split(path.delimiter)].find((dir) =>
    existsSync(path.join(dir, 'initdb')),
  )
}

export class Postgres {
  static readonly PASSWORD = 'pg-s3cret-word'
  readonly dir = mkdtempSync(path.join(tmpdir(), 'muster-pg-'))
  readonly port: number
  readonly #bin: string
  #process: ChildProcess | undefined
  #exited: Promise<unknown> = Promise.resolve()
  readonly #onExit = (): void => void this.#process?.kill('SIGQUIT')

  static async create(bin: string): Promise<Postgres> {
    const server = new Postgres(bin, Number((await freeAddress()).split(':')[1]))
    const manual = readFileSync(new URL('../../docs/integrations.md', import.meta.url), 'utf8')
    await server.start()
    await server.query(/```sql\n(.*?)```/s.exec(manual)?.[1] ?? '')
    return server
  }

  private constructor(bin: string, port: number) {
    this.#bin = bin
    this.port = port
    process.once('exit', this.#onExit)
    chownSync(this.dir, OWNER.uid ?? -1, OWNER.gid ?? -1)
    writeFileSync(path.join(this.dir, 'password'), Postgres.PASSWORD, { mode: 0o644 })
    const words = '-D data -U salt --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync'.split(' ')
    execFileSync(path.join(bin, 'initdb'), words, { ...OWNER, cwd: this.dir, stdio: 'pipe' })
  }

  /** A master's config for this server. */
  get settings(): Record<string, unknown> {
    const { port } = this
    return { returner: { pgjsonb: { host: '127.0.0.1', port, user: 'salt', pass: Postgres.PASSWORD, db: 'postgres' } } }
  }

  async start(...more: string[]): Promise<void> {
    const log = openSync(path.join(this.dir, 'log'), 'a')
    const words = ['-D', 'data', '-h', '127.0.0.1', '-p', String(this.port), '-k', '', ...more]
    this.#process = spawn(path.join(this.#bin, 'postgres'), words, {
      ...OWNER,
      cwd: this.dir,
      stdio: ['ignore', log, log],
    })
    this.#exited = once(this.#process, 'exit')
    closeSync(log)
    await until('PostgreSQL to start', () => this.query('SELECT 1'))
  }

  async query(sql: string): Promise<pg.QueryResultRow[]> {
    const { port } = this
    const client = new pg.Client({
      host: '127.0.0.1',
      port,
      user: 'salt',
      password: Postgres.PASSWORD,
      database: 'postgres',
    })
    client.on('error', () => {})
    try {
      await client.connect()
      return (await client.query(sql)).rows
    } finally {
      await client.end()
    }
  }

  async count(table: string): Promise<number> {
    return Number((await this.query(`SELECT count(*) FROM ${table}`))[0]?.count)
  }

  log(): string {
    return readFileSync(path.join(this.dir, 'log'), 'utf8')
  }

  /** SIGKILL to all its processes. The first is frozen before, so that it neither starts nor reaps another. */
  async kill(): Promise<void> {
    const pid = this.#process?.pid
    this.#process?.kill('SIGSTOP')
    const states = (): string[] =>
      execFileSync('ps', ['-o', 'pid=,state=', '--pid', `${pid}`, '--ppid', `${pid}`], { encoding: 'utf8' })
        .trim()
        .split(/\s*\n\s*/)
    await until('PostgreSQL to freeze', () => states().includes(`${pid} T`))
    const children = (): string[] => states().filter((line) => line !== `${pid} T` && !line.endsWith('Z'))
    for (const line of children()) process.kill(Number.parseInt(line, 10), 'SIGKILL')
    await until("PostgreSQL's processes to end", () => children().length === 0)
    this.#process?.kill('SIGKILL')
    await this.#exited
  }

  async stop(): Promise<void> {
    this.#process?.kill('SIGINT')
    await this.#exited
  }

  async destroy(): Promise<void> {
    process.off('exit', this.#onExit)
    this.#onExit()
    await this.#exited
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 })
  }
}
