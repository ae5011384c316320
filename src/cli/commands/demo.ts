import { join } from 'node:path'
import { shellWord } from '../../base/shell-word.ts'
import type { Role } from '../../protocol/names.ts'
import { askForOne } from '../client.ts'
import { command } from '../command.ts'
import { addDashboardUser, DASHBOARD_CONFIG } from '../demo-dashboard.ts'
import { DemoFleet, freeAddress } from '../demo-fleet.ts'
import { DEMO_TREE } from '../demo-tree.ts'
import { EXIT } from '../exit-status.ts'
import { ignored } from '../salt-options.ts'
import { nextStopSignal } from '../signals.ts'
import { writeOut } from '../terminal.ts'

const SITES = { east: ['web1', 'web2', 'db1'], west: ['web3', 'web4', 'db2'] }

const TOUR = [
  ['status'],
  ['*', 'test.ping'],
  ['-G', 'role:db', 'cmd.run', 'echo hello from a database host'],
  ['*', 'state.apply', '--state-output=terse_id'],
]

const demo = command({
  name: 'demo',
  words: '',
  summary: 'Try a fleet on this machine',
  details:
    'It starts a master, two relays and six minions on loopback, in a temporary directory.\n' +
    'It prints the address of their dashboard with a login, and applies a small state tree, which writes only there.\n' +
    'On a terminal they stay up until Ctrl-C. Nothing is left behind.',
  options: { 'config-dir': ignored('string', 'the demo makes its own directories', 'c') },
  examples: [['muster demo', 'Then run your own commands from a second terminal']],
  async run() {
    const stop = new AbortController()
    const stopped = nextStopSignal().then((signal) => stop.abort(signal))
    const fleet = new DemoFleet(stop.signal)
    try {
      writeOut('Starting a master, two relays and six minions on loopback.\n\n')
      const dashboard = await startFleet(fleet)
      writeOut(`\n${dashboard}`)
      for (const words of TOUR) {
        writeOut(`\n$ muster ${words.map(shellWord).join(' ')}\n`)
        await fleet.run(words)
      }
      if (process.stdout.isTTY) {
        writeOut(invitation(fleet, dashboard))
        // Signals alone do not keep a process alive, and the user may stop every agent.
        const alive = setInterval(() => {}, 60_000)
        await stopped
        clearInterval(alive)
      }
      return EXIT.ok
    } catch (error) {
      if (stop.signal.aborted) return EXIT.SIGINT
      throw error
    } finally {
      await fleet.stop()
    }
  },
})

export const commands = [demo]

/** Starts the fleet, and returns the text that says how to open its dashboard. */
async function startFleet(fleet: DemoFleet): Promise<string> {
  const master = { 'config-dir': fleet.dirOf('master'), 'data-dir': undefined, 'log-level': undefined }
  const makeToken = async (role: Role) => {
    const defaults = { site: null, id: null, ttlMs: null, uses: null, ephemeralMs: null }
    const ask = () => askForOne(master, { type: 'token-make', roles: [role], ...defaults }, 'token')
    return (await fleet.until('the master', ask)).token
  }
  const status = async () => (await askForOne(master, { type: 'status' }, 'status')).status
  const start = (id: string, flags: string[], token?: string, config?: object) => {
    writeOut(`$ muster agent --id ${id} ${flags.join(' ')}${token ? ' --token ...' : ''}\n`)
    fleet.start(id, token ? [...flags, '--token', token] : flags, config)
  }

  const [top, api] = await Promise.all([freeAddress(), freeAddress()])
  fleet.write('master', DEMO_TREE)
  const roots = (name: string) => ({ base: [join(fleet.dirOf('master'), name)] })
  start('master', ['--master', '--listen', top, '--api', api], undefined, {
    ...DASHBOARD_CONFIG,
    file_roots: roots('salt'),
    pillar_roots: roots('pillar'),
  })
  const sites = []
  for (const [site, ids] of Object.entries(SITES)) {
    const token = await makeToken('relay')
    const address = await freeAddress()
    start(`relay-${site}`, ['--relay', '--site', site, '--join', top, '--listen', address], token)
    sites.push({ address, ids })
  }
  await fleet.until('the relays', async () => (await status()).tree[0]?.children.length === sites.length)
  const token = await makeToken('minion')
  for (const { address, ids } of sites) {
    for (const id of ids) start(id, ['--join', address], token, { grains: { role: id.replace(/\d+$/, '') } })
  }
  const count = sites.flatMap(({ ids }) => ids).length
  await fleet.until('the minions', async () => (await status()).minions?.up === count)
  const target = { type: 'grain', expression: 'role:*', delimiter: ':', site: null } as const
  const withGrains = async () => (await askForOne(master, { type: 'preview', target }, 'matches')).ids.length
  await fleet.until("the minions' grains", async () => (await withGrains()) === count)
  return addDashboardUser(master, api)
}

function invitation(fleet: DemoFleet, dashboard: string): string {
  const program = [process.execPath, ...process.argv.slice(1, 2)].map(shellWord).join(' ')
  return `
The fleet stays up. In another terminal:

  export MUSTER_DIR=${shellWord(fleet.dirOf('master'))}
  alias muster=${shellWord(program)}
  muster '*' cmd.run uptime --out=grouped
  muster 'web*' -b 2 --stream cmd.run 'echo start; sleep 2; echo done'
  echo 'port: 9090' > "$MUSTER_DIR/pillar/web.sls"    # the states are in salt/ beside it
  muster 'web*' state.apply test=True
  kill ${fleet.pidOf('relay-west')}    # relay-west, which cuts its site off
  muster '*' test.ping
  muster why db2

${dashboard}
Ctrl-C here stops the fleet and removes it.
`
}
