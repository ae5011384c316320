// `cmd_json` and `cmd_yaml`: a command prints the pillar. `%s` stands for the minion's id.
import { split } from 'shlex'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { ExtPillar } from '../../config/source-settings.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { fileText } from '../../os/file-text.ts'
import { runTool } from '../../os/processes/program.ts'
import { loadYaml } from '../../render/yaml-load.ts'
import { loadJson } from '../../value/json.ts'
import { type Dict, isDict } from '../../value/value.ts'

/** As in Salt, `cmd_yaml` has a shell and `cmd_json` has none. */
export async function commandPillar(
  { type, command }: Extract<ExtPillar, { command: string }>,
  host: FunctionContext,
): Promise<Dict> {
  const { id } = host.settings
  const argv =
    type === 'cmd_yaml'
      ? ['sh', '-c', withIdAsArgument(command), 'sh', id]
      : split(command).map((word) => word.split('%s').join(id))
  const what = `the output of ext_pillar ${type}`
  // The command keeps the agent's locale, so that an interpreter can print text that is not ASCII.
  const output = await runTool(argv, host, {
    timeoutMs: limits.pillarCompileMaxMs,
    env: { LC_ALL: process.env.LC_ALL ?? '' },
    decode: (bytes) => fileText(bytes, what),
  })
  const data = type === 'cmd_yaml' ? (loadYaml(output, what) ?? new Map()) : loadJson(output, what)
  if (isDict(data)) return data
  throw new MusterError('failed', 'the command must print a mapping.')
}

/** Replaces each `%s`, however it is quoted, with `"$1"`, so that the shell never parses the id as code. */
function withIdAsArgument(command: string): string {
  return command.replace(/'[^']*'|"(?:\\.|[^"\\])*"|\\.|%s/gs, (piece) => {
    const quote = /^['"]/.exec(piece)?.[0] ?? ''
    return piece.split('%s').join(`${quote}"$1"${quote}`)
  })
}
