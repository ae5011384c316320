import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { freeAddress } from './ports.ts'
import { ProcessHost } from './process-host.ts'

type Config = Record<string, unknown>

/** Real agents on loopback, in a temporary directory, driven only through the command line. */
export class ProcessFleet {
  readonly root = mkdtempSync(path.join(tmpdir(), 'muster-'))
  readonly hosts: ProcessHost[] = []
  readonly #onExit = (): void => {
    for (const host of this.hosts) void host.destroy()
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 })
  }

  constructor() {
    process.once('exit', this.#onExit)
  }

  /** A config directory whose agent is not started. */
  host(id: string, flags: string[], config: Config = {}, address = ''): ProcessHost {
    const host = new ProcessHost(path.join(this.root, `${this.hosts.length}-${id}`), { id, ...config }, flags, address)
    this.hosts.push(host)
    return host
  }

  /** Starts a master or relay on a port of its own. */
  async listener(id: string, flags: string[], config: Config = {}): Promise<ProcessHost> {
    const address = await freeAddress()
    return this.host(id, [...flags, '--listen', address], config, address)
      .start()
      .ready()
  }

  /** Founds the fleet. */
  master(id = 'master', config: Config = {}): Promise<ProcessHost> {
    return this.listener(id, ['--master'], config)
  }

  /** `join` defaults to the master that makes the token. */
  async relay(master: ProcessHost, id: string, site: string, join: string[] = [master.address]): Promise<ProcessHost> {
    const token = await master.token('--role', 'relay')
    return this.listener(id, ['--relay', '--site', site, '--join', join.join(), '--token', token])
  }

  minion(id: string, join: string[], token: string | null, config: Config = {}): ProcessHost {
    return this.host(id, ['--join', join.join(), ...(token ? ['--token', token] : [])], config).start()
  }

  async destroy(): Promise<void> {
    process.off('exit', this.#onExit)
    await Promise.all(this.hosts.map((host) => host.destroy()))
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 })
  }
}
