// A network namespace for each host, routed through this process's own, where nftables does the damage.
import { execFile, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { createWriteStream, mkdirSync, mkdtempSync, readlinkSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { pipeline } from 'node:stream/promises'
import { promisify } from 'node:util'
import { DEFAULT_PORT } from '../../../src/base/address.ts'
import { codeOf, MusterError } from '../../../src/base/errors.ts'
import { FaultProxy } from './fault-proxy.ts'
import { hostName, type Impairment, type Network, type Place, type Route } from './network.ts'

const ROUTER = '10.200.255.254'
const PROXY_PORT_FIRST = 20_000
/** A master needs room for LevelDB's write buffer before it writes again. */
const SMALL_DISK = 'size=32m'
/** Holds the network namespace that the run was started from. */
const OUTSIDE = 'SIMNET_OUTSIDE'

const ownNamespace = (): string => readlinkSync('/proc/self/ns/net')

export function isInsideNamespaces(): boolean {
  return process.env[OUTSIDE] !== undefined && process.env[OUTSIDE] !== ownNamespace()
}

/**
 * Runs this command again in network, mount and pid namespaces of its own, and gives its exit status. The kernel then
 * removes every interface, rule, mount and process with it, however it ends.
 */
export async function rerunInNamespaces(): Promise<number> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) {
    throw new MusterError('unavailable', '--namespaces needs root on Linux. Leave it out to use proxies on loopback.')
  }
  for (const program of ['unshare', 'ip', 'ss', 'nft']) {
    if (!spawnSync(program, ['-V']).error) continue
    throw new MusterError('unavailable', `--namespaces needs ${program}. Install util-linux, iproute2 and nftables.`)
  }
  const flags = ['--net', '--mount', '--pid', '--mount-proc', '--fork', '--kill-child']
  // The shell is pid 1, which reaps the jobs of killed agents.
  const command = ['sh', '-c', '"$@"; exit', 'sh', process.execPath, ...process.execArgv, ...process.argv.slice(1)]
  const scratch = mkdtempSync(path.join(tmpdir(), 'simnet-'))
  const env = { ...process.env, TMPDIR: scratch, [OUTSIDE]: ownNamespace() }
  const child = spawn('unshare', [...flags, ...command], { stdio: 'inherit', env })
  process.once('exit', () => {
    child.kill('SIGKILL')
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 })
  })
  const [status] = await once(child, 'exit')
  return status ?? 1
}

async function run(...[program = '', ...words]: string[]): Promise<string> {
  return (await promisify(execFile)(program, words)).stdout
}

const nft = (...commands: string[]): Promise<string> => run('nft', commands.join('; '))

/** A host has a /24 to itself, in which it can move. */
interface Host {
  namespace: string
  subnet: string
  number: number
}

export class NamespaceNetwork implements Network {
  readonly #hostsFile: string
  readonly #hosts = new Map<string, Host>()
  readonly #proxies: FaultProxy[] = []
  readonly #mounts: string[] = []
  #routeCount = 0

  private constructor(root: string) {
    this.#hostsFile = path.join(root, 'hosts')
  }

  static async open(root: string): Promise<NamespaceNetwork> {
    if (!isInsideNamespaces()) throw new Error("the machine's own namespaces are never changed")
    const network = new NamespaceNetwork(root)
    network.#writeNames()
    await network.#mount('/etc/hosts', '--bind', network.#hostsFile)
    await network.#mount('/run', '-t', 'tmpfs', 'tmpfs')
    await run('ip', 'link', 'set', 'lo', 'up')
    await run('ip', 'address', 'replace', `${ROUTER}/32`, 'dev', 'lo')
    writeFileSync('/proc/sys/net/ipv4/ip_forward', '1')
    await nft(
      'add table ip simnet',
      'add chain ip simnet routes',
      ...['forward', 'input', 'output'].flatMap((hook) => [
        `add chain ip simnet ${hook} { type filter hook ${hook} priority 0; }`,
        `add rule ip simnet ${hook} jump routes`,
      ]),
    )
    return network
  }

  async place(name: string, dataDir: string, fills: boolean): Promise<Place> {
    const namespace = `host${this.#hosts.size}`
    const subnet = `10.200.${this.#hosts.size}`
    this.#hosts.set(name, { namespace, subnet, number: 1 })
    this.#writeNames()
    for (const command of [
      `netns add ${namespace}`,
      `link add ${namespace} up type veth peer name eth0 netns ${namespace}`,
      `address add ${subnet}.254/24 dev ${namespace}`,
      `-n ${namespace} link set lo up`,
      `-n ${namespace} link set eth0 up`,
      `-n ${namespace} address add ${subnet}.1/32 dev eth0`,
      `-n ${namespace} route add default via ${subnet}.254 dev eth0 onlink`,
    ]) {
      await run('ip', ...command.split(' '))
    }
    if (fills) {
      mkdirSync(dataDir, { recursive: true })
      await this.#mount(dataDir, '-t', 'tmpfs', '-o', `${SMALL_DISK},mode=700`, 'tmpfs')
    }
    return { wrapper: ['ip', 'netns', 'exec', namespace], listen: `0.0.0.0:${DEFAULT_PORT}` }
  }

  /** Not every kernel has netem, so a route with latency passes a proxy on the router, which only delays. */
  async route(from: string, to: string, latencyMs: number): Promise<Route> {
    const number = this.#routeCount++
    const chain = `route${number}`
    const dialler = this.#host(from)
    const direct = latencyMs === 0
    const port = direct ? DEFAULT_PORT : PROXY_PORT_FIRST + number
    const far = direct ? `${this.#host(to).subnet}.0/24` : ROUTER
    if (!direct) {
      const proxy = new FaultProxy({ host: hostName(to), port: DEFAULT_PORT }, latencyMs)
      this.#proxies.push(proxy)
      await proxy.listen({ host: ROUTER, port })
    }
    await nft(
      `add chain ip simnet ${chain}`,
      `add set ip simnet ${chain} { type inet_service; flags dynamic, timeout; }`,
      `add rule ip simnet routes ip saddr ${dialler.subnet}.0/24 ip daddr ${far} tcp dport ${port} jump ${chain}`,
      `add rule ip simnet routes ip daddr ${dialler.subnet}.0/24 ip saddr ${far} tcp sport ${port} jump ${chain}`,
    )
    const impair = async (impairment: Impairment): Promise<void> => {
      const sockets = await run('ss', '-N', dialler.namespace, '-Htn', 'dst', far, 'dport', `= :${port}`)
      const ports = [...sockets.matchAll(/:(\d+)\s+\S+:\d+/g)].map(([, local]) => Number(local))
      await nft(...commandsFor(impairment, chain, ports))
    }
    return { from, to, address: `${direct ? hostName(to) : ROUTER}:${port}`, impair }
  }

  async deadEnd(): Promise<string> {
    return `${ROUTER}:${PROXY_PORT_FIRST - 1}`
  }

  async move(name: string): Promise<void> {
    const host = this.#host(name)
    const change = (verb: string, number: number): Promise<string> =>
      run('ip', '-n', host.namespace, 'address', verb, `${host.subnet}.${number}/32`, 'dev', 'eth0')
    await change('add', host.number + 1)
    await change('delete', host.number++)
    this.#writeNames()
  }

  async setFull(dataDir: string, full: boolean): Promise<void> {
    const ballast = path.join(dataDir, 'simnet-ballast')
    if (!full) return rmSync(ballast, { force: true })
    if (!this.#mounts.includes(dataDir)) throw new Error(`${dataDir} is not on a disk of its own`)
    function* zeros(): Iterable<Buffer> {
      for (;;) yield Buffer.alloc(1 << 20)
    }
    await pipeline(zeros, createWriteStream(ballast, { flags: 'a' })).catch((error) => {
      if (codeOf(error) !== 'ENOSPC') throw error
    })
  }

  async close(): Promise<void> {
    for (const proxy of this.#proxies) proxy.close()
    await nft('delete table ip simnet')
    for (const { namespace } of this.#hosts.values()) {
      await run('ip', 'link', 'delete', namespace)
      await run('ip', 'netns', 'delete', namespace)
    }
    for (const target of this.#mounts.toReversed()) await run('umount', '--no-mtab', '--lazy', target)
  }

  async #mount(target: string, ...words: string[]): Promise<void> {
    await run('mount', '--no-mtab', ...words, target)
    this.#mounts.push(target)
  }

  #writeNames(): void {
    const lines = [...this.#hosts].map(([name, { subnet, number }]) => `${subnet}.${number} ${hostName(name)}\n`)
    writeFileSync(this.#hostsFile, `127.0.0.1 localhost\n${lines.join('')}`)
  }

  #host(name: string): Host {
    const host = this.#hosts.get(name)
    if (!host) throw new Error(`${name} has no place on the network`)
    return host
  }
}

/** `ports` are those of the dialler's connections, which tell them from the ones that it makes later. */
function commandsFor(impairment: Impairment, chain: string, ports: number[]): string[] {
  const rules = (...texts: string[]): string[] => texts.map((text) => `add rule ip simnet ${chain} ${text}`)
  // No connection has port 0, which keeps the set from being empty.
  const open = `{ ${[0, ...ports].join()} }`
  const refuse = 'meta l4proto tcp reject with tcp reset'
  switch (impairment.type) {
    case 'cut':
      return rules('tcp flags & rst == rst accept', refuse)
    case 'blackhole':
      return rules('drop')
    case 'drop':
      return rules(`tcp sport ${open} drop`, `tcp dport ${open} drop`)
    case 'reset': {
      const [told, untold] = impairment.end === 'dialler' ? ['sport', 'dport'] : ['dport', 'sport']
      return rules(`tcp ${told} ${open} ${refuse}`, `tcp ${untold} ${open} tcp flags & rst == 0 drop`)
    }
    case 'idle': {
      const timeout = `timeout ${impairment.afterMs}ms`
      const keep = (field: string): string => `update @${chain} { tcp ${field} ${timeout} } return`
      return [
        ...ports.map((port) => `add element ip simnet ${chain} { ${port} ${timeout} }`),
        ...rules(
          `tcp flags == syn ${keep('sport')}`,
          ...['sport', 'dport'].map((field) => `tcp ${field} @${chain} ${keep(field)}`),
          'drop',
        ),
      ]
    }
    case 'loss':
      return rules(`numgen random mod 10001 < ${Math.round(impairment.share * 10_000)} drop`)
    case 'heal':
      return [`flush chain ip simnet ${chain}`]
  }
}
