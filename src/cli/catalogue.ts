import type { Command } from './command.ts'

/** The commands by their first word. Each loads only when it is named. */
export const CATALOGUE = new Map<string, () => Promise<{ commands: Command[] }>>([
  ['exec', () => import('./commands/exec.ts')],
])

export async function allCommands(): Promise<Command[]> {
  const modules = await Promise.all([...CATALOGUE.values()].map((load) => load()))
  return modules.flatMap((module) => module.commands)
}
