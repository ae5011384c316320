import { type ChildProcess, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { onTestFinished } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'

const base64 = (text: string) => Buffer.from(text).toString('base64')

/** etcd on loopback, in a temporary directory, for the length of one test. */
export class EtcdServer {
  readonly #dir = mkdtempSync(path.join(tmpdir(), 'muster-etcd-'))
  #client = ''
  #peer = ''
  #secure = ''
  #password: string | undefined
  #process: ChildProcess | undefined
  #exited: Promise<unknown> = Promise.resolve()

  /** With `certificates` it has a second port, which speaks TLS and asks for a client's certificate. */
  static async create({ certificates = false } = {}) {
    const server = new EtcdServer()
    server.#client = `http://${await freeAddress()}`
    server.#peer = `http://${await freeAddress()}`
    if (certificates) {
      server.#secure = `https://${await freeAddress()}`
      server.#certify('ca', '/CN=ca')
      server.#certify('server', '/O=etcd')
    }
    onTestFinished(async () => {
      await server.kill()
      rmSync(server.#dir, { recursive: true, force: true })
    })
    await server.start()
    return server
  }

  get settings() {
    return { 'etcd.host': '127.0.0.1', 'etcd.port': Number(new URL(this.#client).port) }
  }

  /** The settings of a client whose certificate has this subject. */
  settingsWith(subject: string) {
    const name = `client-${Buffer.from(subject).toString('hex')}`
    this.#certify(name, subject)
    return {
      ...this.settings,
      'etcd.port': Number(new URL(this.#secure).port),
      'etcd.ca': path.join(this.#dir, 'ca.pem'),
      'etcd.client_cert': path.join(this.#dir, `${name}.pem`),
      'etcd.client_key': path.join(this.#dir, `${name}.key`),
    }
  }

  #certify(name: string, subject: string) {
    const signer = name === 'ca' ? '' : ' -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1'
    const words = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout ${name}.key -out ${name}.pem${signer}`
    execFileSync('openssl', [...words.split(' '), '-subj', subject], { cwd: this.#dir, stdio: 'pipe' })
  }

  async start() {
    const clients = [this.#client, this.#secure].filter(Boolean).join()
    const urls = [
      ...['listen-client-urls', 'advertise-client-urls'].map((flag) => `--${flag}=${clients}`),
      ...['listen-peer-urls', 'initial-advertise-peer-urls'].map((flag) => `--${flag}=${this.#peer}`),
    ]
    const words = [`--data-dir=${this.#dir}`, `--initial-cluster=default=${this.#peer}`, '--bcrypt-cost=4', ...urls]
    if (this.#secure)
      words.push('--client-cert-auth', '--trusted-ca-file=ca.pem', '--cert-file=server.pem', '--key-file=server.key')
    this.#process = spawn('etcd', words, {
      cwd: this.#dir,
      stdio: 'ignore',
      env: { ...process.env, ETCD_UNSUPPORTED_ARCH: process.arch },
    })
    this.#exited = once(this.#process, 'exit')
    await until('etcd to start', () => this.read('/nothing/'))
  }

  kill() {
    this.#process?.kill('SIGKILL')
    return this.#exited
  }

  /** Makes the user `root`. */
  async requireLogin(password: string) {
    await this.#post('auth/user/add', { name: 'root', password })
    await this.#post('auth/role/add', { name: 'root' })
    await this.#post('auth/user/grant', { user: 'root', role: 'root' })
    await this.#post('auth/enable', {})
    this.#password = password
  }

  /** What is under a prefix that ends in a slash, by the rest of each key. */
  async read(prefix: string) {
    const { kvs = [] } = await this.#range(prefix, {})
    const entries = kvs.map(({ key, value, version, lease }) => [
      Buffer.from(key, 'base64').toString().slice(prefix.length),
      { value: Buffer.from(value, 'base64').toString('latin1'), version: Number(version), lease },
    ])
    return new Map<string, { value: string; version: number; lease?: string }>(entries)
  }

  async count(prefix: string) {
    return Number((await this.#range(prefix, { count_only: true })).count ?? 0)
  }

  async #range(prefix: string, more: object) {
    const login = this.#password && (await this.#post('auth/authenticate', { name: 'root', password: this.#password }))
    const range = { key: base64(prefix), range_end: base64(`${prefix.slice(0, -1)}0`), ...more }
    return this.#post('kv/range', range, login ? { authorization: login.token } : {})
  }

  async #post(call: string, body: object, headers = {}) {
    const response = await fetch(`${this.#client}/v3/${call}`, { method: 'POST', body: JSON.stringify(body), headers })
    if (!response.ok) throw new Error(await response.text())
    return response.json()
  }
}
