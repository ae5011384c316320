import type { Command } from './command.ts'
import { exec } from './commands/exec.ts'
import { partOptions } from './words.ts'

/** The commands by their first word. Each loads only when it is named. */
export const CATALOGUE = new Map<string, () => Promise<{ commands: Command[] }>>([
  ['exec', () => import('./commands/exec.ts')],
  ['agent', () => import('./commands/agent.ts')],
  ['service', () => import('./commands/service.ts')],
  ['job', () => import('./commands/job.ts')],
  ['run', () => import('./commands/run.ts')],
  ['call', () => import('./commands/call.ts')],
  ['cp', () => import('./commands/cp.ts')],
  ['key', () => import('./commands/key.ts')],
  ['user', () => import('./commands/user.ts')],
  ['events', () => import('./commands/events.ts')],
  ['status', () => import('./commands/status.ts')],
  ['audit', () => import('./commands/audit.ts')],
  ['backup', () => import('./commands/backup.ts')],
  ['restore', () => import('./commands/restore.ts')],
  ['why', () => import('./commands/why.ts')],
  ['import-salt', () => import('./commands/import-salt.ts')],
  ['check', () => import('./commands/check.ts')],
  ['shims', () => import('./commands/shims.ts')],
  ['demo', () => import('./commands/demo.ts')],
  [
    'completion',
    async () => ({
      commands: [(await import('./commands/completion.ts')).completionCommand(allCommands, findCommand)],
    }),
  ],
])

export async function allCommands(): Promise<Command[]> {
  const modules = await Promise.all([...CATALOGUE.values()].map((load) => load()))
  return modules.flatMap((module) => module.commands)
}

/** The command with the longest name that the line's words begin with. */
export async function findCommand(argv: string[]): Promise<Command | undefined> {
  const end = argv.indexOf('--')
  const head = end < 0 ? argv : argv.slice(0, end)
  for (const word of head) {
    const commands = (await CATALOGUE.get(word)?.())?.commands ?? []
    const begins = ({ name, options }: Command) => {
      const { words } = partOptions(head, { ...exec.options, ...options })
      return name.split(' ').every((part, index) => words[index] === part)
    }
    const [found] = commands.filter(begins).sort((a, b) => b.name.length - a.name.length)
    if (found) return found
  }
  return undefined
}
