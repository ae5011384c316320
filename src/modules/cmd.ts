import { chmod, chown, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { extname, join } from 'node:path'
import type { Arguments } from '../functions/declare.ts'
import { flag, integer, listOf, oneOf, text } from '../functions/params.ts'
import { requireUser } from '../os/accounts.ts'
import { fileText } from '../os/file-text.ts'
import { splitWords } from '../os/processes/command-line.ts'
import { which as findProgram } from '../os/processes/program.ts'
import { loadJson } from '../value/json.ts'
import { str } from '../value/python-text.ts'
import { declare, type FunctionContext } from './context.ts'
import { type CommandOptions, commandLine, commandParams, runCommand } from './shared/command.ts'
import { nameOf, readSource } from './shared/source.ts'

const template = oneOf('jinja').optional()
const params = { cmd: commandLine(), ...commandParams, template }

async function render(string: string, { saltenv = 'base' }: CommandOptions, context: FunctionContext) {
  return str(await context.call('slsutil.renderer', [], { string, default_renderer: 'jinja', saltenv }))
}

/** With `template`, the command and `cwd` are rendered first. */
async function runLine(
  cmd: string | string[],
  options: CommandOptions & { template?: string },
  context: FunctionContext,
) {
  if (!options.template) return runCommand(cmd, options, context)
  const fill = (source: string) => render(source, options, context)
  const line = await (typeof cmd === 'string' ? fill(cmd) : Promise.all(cmd.map(fill)))
  return runCommand(line, { ...options, endsWithAgent: true, cwd: options.cwd && (await fill(options.cwd)) }, context)
}

export const run = declare({
  name: 'cmd.run',
  help: 'Run a command in a shell, and return its output with stderr merged in.',
  params,
  run: async ({ cmd, ...options }, context) =>
    (await runLine(cmd, { ...options, redirect_stderr: true, spool: context.spool }, context)).stdout,
})

export const shell = declare({ ...run, name: 'cmd.shell', help: 'The same as cmd.run.' })

export const runAll = declare({
  name: 'cmd.run_all',
  help: 'Run a command, and return its pid, retcode, stdout and stderr.',
  params: { ...params, redirect_stderr: flag().default(false) },
  run: ({ cmd, ...options }, context) => runLine(cmd, { ...options, spool: context.spool }, context),
})

export const runStdout = declare({
  name: 'cmd.run_stdout',
  help: 'Run a command, and return its stdout.',
  params,
  run: async ({ cmd, ...options }, context) =>
    (await runLine(cmd, { ...options, spool: context.spool }, context)).stdout,
})

export const runStderr = declare({
  name: 'cmd.run_stderr',
  help: 'Run a command, and return its stderr.',
  params,
  run: async ({ cmd, ...options }, context) =>
    (await runLine(cmd, { ...options, spool: context.spool }, context)).stderr,
})

export const retcode = declare({
  name: 'cmd.retcode',
  help: 'Run a command, and return its exit status.',
  params,
  run: async ({ cmd, ...options }, context) => (await runLine(cmd, { ...options, hide_output: true }, context)).retcode,
})

export const runBg = declare({
  name: 'cmd.run_bg',
  help: 'Start a command in the background, and return its pid.',
  params,
  run: async ({ cmd, ...options }, context) => ({
    pid: (await runLine(cmd, { ...options, bg: true }, context)).pid,
  }),
})

export const which = declare({
  name: 'cmd.which',
  help: 'Return the path of a program, or None.',
  params: { cmd: text() },
  run: ({ cmd }) => findProgram(cmd),
})

export const whichBin = declare({
  name: 'cmd.which_bin',
  help: 'Return the path of the first of these programs that is installed, or None.',
  params: { cmds: listOf(text()) },
  run: async ({ cmds }) => (await Promise.all(cmds.map((cmd) => findProgram(cmd)))).find(Boolean),
})

export const hasExec = declare({
  name: 'cmd.has_exec',
  help: 'Return whether a program is installed.',
  params: { cmd: text() },
  run: async ({ cmd }) => (await findProgram(cmd)) !== null,
})

interface Script {
  name: string
  content: string | Uint8Array
  argv(path: string): string[]
}

/** Runs a private copy, which only the user that runs it can read. */
async function runScript({ name, content, argv }: Script, options: CommandOptions, context: FunctionContext) {
  // A command that is inherited from the agent's last run already has its copy of the script.
  if (context.processTracker?.handoff?.isInherited) return runCommand([], { ...options, spool: context.spool }, context)
  const user = options.runas ? await requireUser(options.runas, context) : undefined
  const dir = await mkdtemp(join(tmpdir(), 'muster-script-'))
  try {
    const path = join(dir, name)
    await writeFile(path, content, { mode: 0o500 })
    if (user) await Promise.all([chown(path, user.uid, user.gid), chmod(dir, 0o711)])
    const endsWithAgent = options.endsWithAgent || Buffer.from(content).includes('PPID')
    return await runCommand(argv(path), { ...options, endsWithAgent, spool: context.spool, scratch: dir }, context)
  } finally {
    // A script in the background may not have opened its file yet, so the file stays.
    if (!options.bg) await rm(dir, { recursive: true, force: true })
  }
}

function interpreterFor(name: string, content: Buffer): string[] {
  if (extname(name) === '.ps1')
    return ['powershell', '-NonInteractive', '-NoProfile', '-ExecutionPolicy', 'Bypass', '-File']
  if (process.platform === 'win32') return ['cmd.exe', '/d', '/c']
  // Naming the interpreter lets a script run where the temporary directory is mounted noexec.
  const [, program, argument] = /^#!\s*(\S+)[ \t]*(.*)/.exec(content.toString('utf8', 0, 256)) ?? []
  return program ? [program, ...(argument ? [argument.trim()] : [])] : []
}

const words = (args: string | string[] | undefined) => (typeof args === 'string' ? splitWords(args) : (args ?? []))

export const script = declare({
  name: 'cmd.script',
  help: 'Run a script from salt://, the web or the minion, and return as cmd.run_all does.',
  params: { source: text(), args: commandLine().optional(), ...commandParams, template },
  async run({ source, args, ...options }, context) {
    const isStarted = context.processTracker?.handoff?.isInherited
    const raw = isStarted ? Buffer.alloc(0) : await readSource(source, options.saltenv ?? 'base', context)
    const content = options.template ? Buffer.from(await render(fileText(raw, source), options, context)) : raw
    const argv = (copy: string) => [...interpreterFor(copy, content), copy, ...words(args)]
    return runScript(
      { name: nameOf(source), content, argv },
      { ...options, endsWithAgent: options.template !== undefined },
      context,
    )
  },
})

const codeParams = { lang: text(), code: text(), args: commandLine().optional(), ...commandParams }

function runCode({ lang, code, args, ...options }: Arguments<typeof codeParams>, context: FunctionContext) {
  const name = /powershell|pwsh/i.test(lang) ? 'code.ps1' : 'code'
  return runScript({ name, content: code, argv: (path) => [lang, path, ...words(args)] }, options, context)
}

export const execCode = declare({
  name: 'cmd.exec_code',
  help: 'Run code with an interpreter such as python3, and return its stdout.',
  params: codeParams,
  run: async (args, context) => (await runCode(args, context)).stdout,
})

export const execCodeAll = declare({
  ...execCode,
  name: 'cmd.exec_code_all',
  help: 'As cmd.exec_code, returning as cmd.run_all does.',
  run: runCode,
})

export const powershell = declare({
  name: 'cmd.powershell',
  help: 'Run a PowerShell command, and return the objects that it gives.',
  params: { ...params, cmd: text(), depth: integer().default(2) },
  async run({ cmd, depth, ...options }, context) {
    const piped = `& { ${cmd} } | ConvertTo-Json -Compress -Depth ${depth}`
    const { stdout, stderr, retcode } = await runLine(
      piped,
      { ...options, shell: options.shell ?? 'powershell' },
      context,
    )
    if (retcode !== 0) return stderr
    return typeof stdout === 'string' && stdout ? loadJson(stdout, "PowerShell's output") : {}
  },
})
