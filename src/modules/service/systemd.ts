// Goes by the words that systemctl prints, since its exit status is the same for states that mean different things.
import { MusterError } from '../../base/errors.ts'
import type { Supervisor } from '../../os/processes/process.ts'
import { lines, runTool, toolError, tryTool } from '../../os/processes/program.ts'
import { type Boot, type InitSystem, needsSwitch, type Phase } from './status.ts'
import { hasUnreadFiles } from './unit-files.ts'

const PHASES = new Map<string, Phase>([
  ['active', 'running'],
  ['reloading', 'running'],
  ['refreshing', 'running'],
  ['activating', 'starting'],
  ['deactivating', 'stopping'],
  ['inactive', 'stopped'],
  ['failed', 'stopped'],
  ['maintenance', 'stopped'],
  ['unknown', 'stopped'],
])

/** A unit that is enabled only under /run is not enabled at the next boot. */
const BOOTS = new Map<string, Boot>([
  ['enabled', 'enabled'],
  ['enabled-runtime', 'disabled'],
  ['disabled', 'disabled'],
  ['linked', 'disabled'],
  ['linked-runtime', 'disabled'],
  ['masked', 'masked'],
  ['masked-runtime', 'masked'],
  ['transient', 'transient'],
  ['', 'disabled'],
])

const WITHOUT_SWITCH = ['static', 'generated', 'indirect', 'alias']

const ask = (job: Supervisor, ...words: string[]) => tryTool(['systemctl', ...words], job)

/** Empty if the unit has no file. Works even where systemd is not running. */
export async function unitFileState(name: string, job: Supervisor): Promise<string> {
  const word = lines((await ask(job, 'is-enabled', name)).stdout).at(-1) ?? ''
  return word === 'not-found' ? '' : word
}

export function systemd(job: Supervisor): InitSystem {
  const property = async (name: string, key: string) =>
    (await ask(job, 'show', '--value', '-p', key, name)).stdout.trim()

  async function properties(name: string, ...keys: string[]): Promise<Map<string, string>> {
    const { stdout } = await ask(job, 'show', ...keys.map((key) => `--property=${key}`), name)
    return new Map([...stdout.matchAll(/^(\w+)=(.*)$/gm)].map(([, key = '', value = '']) => [key, value]))
  }

  async function phase(name: string): Promise<Phase> {
    // A template unit never runs itself: only its instances do.
    if (/@(\.\w+)?$/.test(name)) return 'stopped'
    const answer = await ask(job, 'is-active', name)
    const phase = PHASES.get(answer.stdout.trim())
    if (!phase) throw toolError(['systemctl'], answer)
    return phase === 'starting' && (await property(name, 'SubState')).includes('auto-restart') ? 'crashing' : phase
  }

  /** The unit behind an alias, which is the one that can be enabled, and the state of its file. */
  async function unitFile(name: string): Promise<[unit: string, state: string]> {
    const state = await unitFileState(name, job)
    const unit = state === 'alias' ? await property(name, 'Id') : ''
    return unit ? [unit, await unitFileState(unit, job)] : [name, state]
  }

  /** Enabling an indirect unit enables those that its `Also=` names. */
  async function bootOfOthers(unit: string): Promise<Boot | undefined> {
    const text = (await ask(job, 'cat', unit)).stdout
    const others = [...text.matchAll(/^\s*Also\s*=(.*)$/gm)].flatMap(([, names = '']) => names.match(/\S+/g) ?? [])
    const states = await Promise.all(others.map((other) => unitFileState(other, job)))
    const boots = new Set(states.filter(Boolean).map((state) => BOOTS.get(state)))
    if (boots.has('enabled')) return boots.has('disabled') ? 'partly' : 'enabled'
    return boots.has('disabled') ? 'disabled' : undefined
  }

  async function isPulledIn(unit: string): Promise<boolean> {
    const wanting = [...(await properties(unit, 'WantedBy', 'RequiredBy')).values()].join(' ').split(' ')
    for (const target of wanting) if (target.endsWith('.target') && (await phase(target)) === 'running') return true
    return false
  }

  async function boot(name: string): Promise<Boot> {
    const [unit, state] = await unitFile(name)
    const known = BOOTS.get(state) ?? (state === 'indirect' ? await bootOfOthers(unit) : undefined)
    if (known) return known
    if (!WITHOUT_SWITCH.includes(state))
      throw new MusterError(
        'failed',
        `systemd calls the unit file of ${name} '${state}'. See: systemctl status ${name}`,
      )
    return (await isPulledIn(unit)) ? 'pulled-in' : 'on-demand'
  }

  const isLoaded = async (name: string) => !['', 'not-found'].includes(await property(name, 'LoadState'))

  return {
    phase,
    boot,
    async list() {
      const listing = await runTool(['systemctl', 'list-unit-files', '--full', '--no-legend'], job)
      return new Map(
        lines(listing).map((line) => {
          const [unit = '', state = ''] = line.split(/\s+/)
          return [unit.replace(/\.service$/, ''), BOOTS.has(state) ? state === 'enabled' : null]
        }),
      )
    },
    // A unit goes on running after its file is deleted.
    exists: async (name) =>
      (await isLoaded(name)) || (await unitFileState(name, job)) !== '' || (await phase(name)) !== 'stopped',
    async setEnabled(name, enabled) {
      const verb = enabled ? 'enable' : 'disable'
      const [unit] = await unitFile(name)
      await runTool(['systemctl', verb, unit], job)
      if (needsSwitch(name, await boot(unit), enabled))
        throw new MusterError('failed', `Service ${name} is ${await unitFileState(unit, job)} after systemctl ${verb}.`)
    },
    async refresh(name) {
      const unit = await properties(name, 'NeedDaemonReload', 'LoadState', 'Id', 'FragmentPath', 'DropInPaths')
      const isStale =
        unit.get('NeedDaemonReload') === 'yes' ||
        (unit.get('LoadState') === 'loaded' && (await hasUnreadFiles(unit))) ||
        (unit.get('LoadState') === 'not-found' && (await unitFileState(name, job)) !== '')
      if (isStale) await runTool(['systemctl', 'daemon-reload'], job)
    },
    command: (action, name, noBlock) => ['systemctl', ...(noBlock ? ['--no-block'] : []), action, name],
    isOwn: async (name) => (await property(name, 'MainPID')) === String(process.pid),
  }
}
