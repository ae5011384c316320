// An operator's command, with Salt's options: what every function of `cmd` shares.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { textIfUtf8 } from '../../base/text-if-utf8.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, integer, listOf, octal, param, seconds, text, textOrBytes } from '../../functions/params.ts'
import { OUTPUT_MAX_BYTES } from '../../os/processes/capture.ts'
import { inShell, prepareLaunch, splitWords } from '../../os/processes/command-line.ts'
import { runOrFollow } from '../../os/processes/lasting.ts'
import type { OutputName } from '../../os/processes/overflow.ts'
import { isSpace } from '../../os/processes/overflow.ts'
import { type Finished, runProcess, startDetached } from '../../os/processes/process.ts'
import type { Spool } from '../../os/processes/spool.ts'
import { str } from '../../value/python-text.ts'
import { isDict, type Value } from '../../value/value.ts'
import type { FunctionContext } from '../context.ts'

/** Text, or an argument array from a caller that has one. */
export const commandLine = () =>
  param('text', true, (value) => (Array.isArray(value) ? value.map(str) : text().read(value)?.value))

export const environment = () =>
  param('a dict, or a list of dicts', false, (value): Record<string, string> | undefined => {
    const parts: Value[] = Array.isArray(value) ? value : [value]
    if (!parts.every(isDict)) return undefined
    return Object.fromEntries(parts.flatMap((part) => [...part]).map(([key, item]) => [str(key), str(item ?? '')]))
  })

export const commandParams = {
  cwd: text().optional(),
  stdin: textOrBytes().optional(),
  runas: text().optional(),
  group: text().optional(),
  shell: text().optional(),
  python_shell: flag().default(true),
  env: environment().optional(),
  clean_env: flag().default(false),
  rstrip: flag().default(true),
  umask: octal().optional(),
  output_encoding: text().optional(),
  hide_output: flag().default(false),
  timeout: seconds().optional(),
  reset_system_locale: flag().default(true),
  ignore_retcode: flag().default(false),
  bg: flag().default(false),
  prepend_path: text().optional(),
  success_retcodes: listOf(integer()).default([0]),
  success_stdout: listOf(text()).default([]),
  success_stderr: listOf(text()).default([]),
  stdin_raw_newlines: flag().default(false),
  raise_err: flag().default(false),
  // Accepted for Salt's scripts. Output is never logged, and is always streamed.
  output_loglevel: text().optional(),
  use_vt: flag().default(false),
  saltenv: text().optional(),
}

export type CommandOptions = Arguments<typeof commandParams> & {
  redirect_stderr?: boolean
  /** For a function that returns the output unread, which may then be a placeholder. */
  spool?: Spool
  scratch?: string
  /** For a command that cannot be rebuilt from the job's arguments alone, or must be the agent's own child. */
  endsWithAgent?: boolean
}

export type CommandResult = {
  pid: number
  /** Null for a command in the background. */
  retcode: number | null
  stdout: string | Uint8Array
  stderr: string | Uint8Array
}

/** Fails the function if the command does. A list is run as it is, with no shell. */
export async function runCommand(
  cmd: string | string[],
  options: CommandOptions,
  context: FunctionContext,
): Promise<CommandResult> {
  const decoder = options.output_encoding ? decoderFor(options.output_encoding) : undefined
  const program =
    typeof cmd !== 'string'
      ? { argv: cmd }
      : options.python_shell
        ? inShell(cmd, options.shell)
        : { argv: splitWords(cmd) }
  const prepare = () => prepareLaunch(program, options, context)
  const timeoutMs = options.timeout && options.timeout * 1000
  if (options.bg) return { pid: await startDetached(await prepare(), timeoutMs), retcode: null, stdout: '', stderr: '' }

  const { stdin: input, redirect_stderr: mergeStderr } = options
  const stdin = typeof input === 'string' && !options.stdin_raw_newlines ? input.replaceAll('\\n', '\n') : input
  const onOutput = options.hide_output ? undefined : (piece: string) => context.output(piece)
  const isSearched = options.success_stdout.length + options.success_stderr.length > 0
  const spool = options.hide_output || isSearched ? undefined : options.spool
  const discards = options.hide_output && !isSearched
  const how = { stdin, timeoutMs, mergeStderr, onOutput, spool, discards, scratch: options.scratch }
  const { processTracker } = context
  // Only the job's own function has a spool. A function that it calls has none.
  const done =
    processTracker?.handoff && (processTracker.handoff.isInherited || (context.spool && !options.endsWithAgent))
      ? await runOrFollow(prepare, how, { ...context, processTracker }, processTracker.handoff)
      : await runProcess(await prepare(), how, context)

  const trouble = troubleOf(done, options)
  const retcode = trouble ? 1 : isSuccess(done, options) ? 0 : done.retcode
  if (trouble) context.fail(trouble)
  else if (retcode !== 0 && !options.ignore_retcode) {
    const reason =
      retcode < 0 ? `the command was killed by signal ${-retcode}` : `the command exited with status ${retcode}`
    if (options.raise_err) throw new MusterError('failed', reason)
    context.fail(reason, retcode)
  }
  const present = async (channel: OutputName, note: string | null) => {
    const presentation = {
      rstrip: options.rstrip,
      encoding: decoder?.encoding,
      suffix: note ? `\n[muster: ${note}]` : '',
    }
    const placeholder = done.overflow?.failure === null && (await done.overflow.placeholder(channel, presentation))
    if (placeholder) return placeholder
    const shown = options.hide_output ? '' : (decoder?.decode(done[channel]) ?? textIfUtf8(done[channel]))
    return withNote(options.rstrip ? trimEnd(shown) : shown, note)
  }
  const [outNote, errNote] = mergeStderr ? [trouble, null] : [null, trouble]
  return { pid: done.pid, retcode, stdout: await present('stdout', outNote), stderr: await present('stderr', errNote) }
}

function troubleOf(
  { stoppedBy, overflow, isCut, ...held }: Finished,
  { timeout, hide_output }: CommandOptions,
): string | null {
  const [maxBytes, { droppedBytes }] = overflow?.failure
    ? [OUTPUT_MAX_BYTES, held]
    : [limits.largeResultMaxBytes, overflow ?? held]
  const causes = [
    stoppedBy === 'timeout' && `the command timed out after ${timeout}s`,
    stoppedBy === 'cancel' && 'the command was stopped before it finished',
    droppedBytes > 0 &&
      !hide_output &&
      `the output was cut at the limit of ${maxBytes} bytes, and ${isCut ? 'over ' : ''}${droppedBytes} more were dropped`,
    isCut && droppedBytes === 0 && "the minion's disk could not take all of the output",
    overflow?.failure && `the minion's disk could not take the rest (${overflow.failure})`,
  ]
  return causes.filter(Boolean).join('; ') || null
}

function isSuccess({ retcode, stdout, stderr }: Finished, options: CommandOptions): boolean {
  return (
    options.success_retcodes.includes(retcode) ||
    options.success_stdout.some((sign) => stdout.includes(sign)) ||
    options.success_stderr.some((sign) => stderr.includes(sign))
  )
}

function decoderFor(encoding: string): InstanceType<typeof TextDecoder> {
  try {
    return new TextDecoder(encoding.replace(/^latin[-_]/i, 'latin').replace(/^utf[-_]16[-_]/i, 'utf-16'))
  } catch {
    throw new MusterError('usage', `output_encoding '${encoding}' is not a known encoding.`)
  }
}

function trimEnd(output: string | Uint8Array): string | Uint8Array {
  if (typeof output === 'string') return output.trimEnd()
  return output.subarray(0, output.findLastIndex((byte) => !isSpace(byte)) + 1)
}

function withNote(output: string | Uint8Array, note: string | null): string | Uint8Array {
  if (!note) return output
  const line = `${output.length > 0 ? '\n' : ''}[muster: ${note}]`
  return typeof output === 'string' ? output + line : new Uint8Array(Buffer.concat([output, Buffer.from(line)]))
}
