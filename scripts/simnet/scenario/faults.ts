// The steps that do something to a host, or to its links.
import type { Impairment, Route } from '../network/network.ts'
import { eventually, Unmet } from './expectations.ts'
import type { Member } from './member.ts'
import type { Step } from './schema.ts'
import type { Stage } from './stage.ts'

export type FaultStep = Extract<Step, { subject: string[] }>

/** More than the room that is left in the last block of a file. */
const PADDING = 'x'.repeat(70_000)

export async function inflict(step: FaultStep, stage: Stage): Promise<void> {
  await Promise.all(step.subject.map((name) => inflictOn(stage.member(name), step, stage)))
}

async function inflictOn(member: Member, step: FaultStep, stage: Stage): Promise<void> {
  const impair = (from: string[] | undefined, impairment: (route: Route) => Impairment): Promise<void> =>
    impairRoutes(stage, member.name, from, impairment)
  switch (step.verb) {
    case 'kill':
      return member.stop('SIGKILL')
    case 'stop':
      return member.stop('SIGTERM')
    case 'start':
      return stage.launch([member])
    case 'restart':
      await member.stop('SIGTERM')
      return stage.launch([member])
    case 'reboot':
      await member.stop('SIGKILL')
      stage.ledger.killRuns(member.ids)
      return stage.launch([member])
    case 'freeze':
    case 'starve':
    case 'thaw':
      return member[step.verb]()
    case 'clock':
      return member.stepClock(step.by)
    case 'fill':
      return fill(member, stage)
    case 'free':
      return stage.network.setFull(member.dataDir, false)
    case 'clone':
      return stage.clone(member)
    case 'move':
      return stage.network.move(member.name)
    case 'reset':
      return impair(step.from, ({ from }) => ({ type: 'reset', end: from === member.name ? 'dialler' : 'listener' }))
    case 'idle':
      return impair(step.from, () => ({ type: 'idle', afterMs: step.after }))
    case 'loss':
      return impair(step.from, () => ({ type: 'loss', share: step.share }))
    default: {
      const type = step.verb
      return impair(step.from, () => ({ type }))
    }
  }
}

/** The routes that a host dials and is dialled on: all of them, or those to and from `others`. */
async function impairRoutes(
  { routes }: Stage,
  name: string,
  others: string[] | undefined,
  impairment: (route: Route) => Impairment,
): Promise<void> {
  const joins = (one: string, other: string): boolean => one === name && (others?.includes(other) ?? true)
  const own = routes.filter(({ from, to }) => joins(from, to) || joins(to, from))
  if (own.length === 0) throw new Unmet(`${name} has no link with ${others?.join(' or ') ?? 'any host'}`)
  for (const route of own) await route.impair(impairment(route))
}

/** A disk with no free block still takes a few small writes, so this goes on until the agent has met the end of it. */
async function fill(member: Member, stage: Stage): Promise<void> {
  const failures = (): number => member.host.log().split('cannot write to the store').length
  const before = failures()
  member.troubled()
  await stage.network.setFull(member.dataDir, true)
  const master = member.spec.role === 'master' ? member : stage.founder
  const [id = ''] = [...member.ids, ...stage.ids]
  const objection = async (): Promise<string | undefined> => {
    if (!member.host.running || failures() > before) return undefined
    await master.host.run('--out=quiet', id, 'test.echo', PADDING)
    return `${member.name} can still write`
  }
  await eventually(objection, stage.patienceMs)
}
