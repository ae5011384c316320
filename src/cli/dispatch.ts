// Finds the command that a line names. Options may come before the name, and what they mean depends on the command.
import { MusterError } from '../base/errors.ts'
import { allCommands, CATALOGUE, findCommand } from './catalogue.ts'
import { baseParser, type Command, formatExamples } from './command.ts'
import { exec } from './commands/exec.ts'
import { EXIT } from './exit-status.ts'
import { writeError, writeOut } from './terminal.ts'
import { partOptions } from './words.ts'

export async function dispatch(argv: string[]): Promise<number> {
  const named = await findCommand(argv)
  if (named) return named.run(argv, true)

  const { options, words } = partOptions(argv, exec.options)
  const [first, ...rest] = words
  const wantsHelp = options.some(({ name }) => name === 'help')
  if (first === 'help' && !rest[0]?.includes('.')) return dispatch([...rest, '--help'])
  if (first === undefined && (wantsHelp || options.length === 0)) return showOverview(await allCommands(), wantsHelp)

  const family = await CATALOGUE.get(first ?? '')?.()
  if (family && !argv.includes('--')) {
    if (wantsHelp) return showOverview(family.commands, true)
    const names = family.commands.map(({ name }) => name.split(' ').at(-1)).join(', ')
    const problem =
      rest[0] === undefined ? `'muster ${first}' needs a second word` : `there is no '${first} ${rest[0]}'`
    throw new MusterError('usage', `${problem}. Choose from: ${names}.`)
  }
  if (first !== undefined && !rest[0]?.includes('.')) {
    const hint = (await import('../base/nearest.ts')).didYouMean(first, [...CATALOGUE.keys()])
    if (hint) throw new MusterError('usage', `'${first}' is not a command.${hint} See: muster --help`)
  }
  return exec.run(argv, false)
}

async function showOverview(commands: Command[], asked: boolean): Promise<number> {
  const parser = baseParser().usage(
    'Run commands on thousands of hosts, and account for every one of them.\n\n' +
      'Usage: muster [OPTIONS] TARGET FUNCTION [ARG...]\n       muster COMMAND [OPTIONS]',
  )
  for (const { name, summary } of commands) parser.command(name.replaceAll(' ', '\xa0'), summary)
  const examples = formatExamples([
    ['muster demo', 'Try a fleet on this machine'],
    ["muster '*' cmd.run uptime", 'Run a command on every minion'],
    ['muster job list --help', "See a command's options and examples"],
  ])
  const text = `${(await parser.epilogue(examples).getHelp()).replaceAll('\xa0', ' ')}\n`
  if (asked) writeOut(text)
  else writeError(text)
  return asked ? EXIT.ok : EXIT.usage
}
