// `minion_blackout`: a host in a blackout runs only the functions on its whitelist.
import { readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { MusterError, nullIfMissing } from '../base/errors.ts'
import { oneAtATime } from '../base/one-at-a-time.ts'
import { str } from '../value/python-text.ts'
import { isTruthy } from '../value/truth.ts'
import type { Dict } from '../value/value.ts'
import type { FunctionContext } from './context.ts'

type Host = Pick<FunctionContext, 'settings' | 'grains' | 'grainSource'>

/** The functions that may run, or null if there is no blackout. */
type Whitelist = string[] | null

const WAY_OUT = 'saltutil.refresh_pillar'

/** The whitelist of the last compiled pillar. Keyed by the grain source, of which each executor has one. */
const lastSaid = new WeakMap<object, Whitelist>()

/** One file for each id, since a master's orchestrations have a pillar of their own. */
const fileOf = ({ settings }: Host) => join(settings.dataDir, `${settings.id}.blackout`)

export function whitelistOf(data: Dict): Whitelist {
  return isTruthy(data.get('minion_blackout')) ? [data.get('minion_blackout_whitelist') ?? []].flat().map(str) : null
}

const bars = (whitelist: Whitelist, fun: string) => whitelist !== null && fun !== WAY_OUT && !whitelist.includes(fun)

export function checkBlackout(fun: string, whitelist: Whitelist, where: 'pillar' | 'grains'): void {
  if (!bars(whitelist, fun)) return
  const then = where === 'pillar' ? `, then run ${WAY_OUT}` : ''
  throw new MusterError('unavailable', `Minion in blackout mode. Take minion_blackout out of its ${where}${then}.`)
}

/** Throws for a function that a job may not call. It asks no master. */
export async function guardJob(fun: string, host: Host): Promise<void> {
  checkBlackout(fun, await pillarWhitelist(host), 'pillar')
  if (!bars(whitelistOf(await host.grains()), fun)) return
  // Read the grains again here, since the blackout would refuse any job that asked for that.
  await host.grainSource.refresh()
  checkBlackout(fun, whitelistOf(await host.grains()), 'grains')
}

/** A blackout goes on the disk, so that a restart does not end it. */
export function notePillar(pillar: Dict, host: Host): Promise<void> {
  return oneAtATime(fileOf(host), async () => {
    const whitelist = whitelistOf(pillar)
    if (JSON.stringify(whitelist) === JSON.stringify(await pillarWhitelist(host))) return
    const { writeDurably } = await import('../os/files/content.ts')
    if (whitelist) await writeDurably(fileOf(host), Readable.from([Buffer.from(whitelist.join('\n'))]))
    else await rm(fileOf(host), { force: true })
    lastSaid.set(host.grainSource, whitelist)
  })
}

async function pillarWhitelist(host: Host): Promise<Whitelist> {
  if (!lastSaid.has(host.grainSource)) {
    const text = await readFile(fileOf(host), 'utf8').catch(nullIfMissing)
    if (!lastSaid.has(host.grainSource)) lastSaid.set(host.grainSource, text?.split('\n').filter(Boolean) ?? null)
  }
  return lastSaid.get(host.grainSource) ?? null
}
