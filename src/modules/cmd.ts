import { flag, listOf, text } from '../core/params.ts'
import { declare } from './context.ts'
import { commandLine, commandParams, runCommand } from './host/command.ts'
import { which as findProgram } from './host/program.ts'

const params = { cmd: commandLine(), ...commandParams }

export const run = declare({
  name: 'cmd.run',
  help: 'Run a command in a shell, and return its output with stderr merged in.',
  params,
  run: async ({ cmd, ...options }, context) =>
    (await runCommand(cmd, { ...options, redirect_stderr: true }, context)).stdout,
})

export const shell = declare({ ...run, name: 'cmd.shell', help: 'The same as cmd.run.' })

export const runAll = declare({
  name: 'cmd.run_all',
  help: 'Run a command, and return its pid, retcode, stdout and stderr.',
  params: { ...params, redirect_stderr: flag().default(false) },
  run: ({ cmd, ...options }, context) => runCommand(cmd, options, context),
})

export const runStdout = declare({
  name: 'cmd.run_stdout',
  help: 'Run a command, and return its stdout.',
  params,
  run: async ({ cmd, ...options }, context) => (await runCommand(cmd, options, context)).stdout,
})

export const runStderr = declare({
  name: 'cmd.run_stderr',
  help: 'Run a command, and return its stderr.',
  params,
  run: async ({ cmd, ...options }, context) => (await runCommand(cmd, options, context)).stderr,
})

export const retcode = declare({
  name: 'cmd.retcode',
  help: 'Run a command, and return its exit status.',
  params,
  run: async ({ cmd, ...options }, context) =>
    (await runCommand(cmd, { ...options, hide_output: true }, context)).retcode,
})

export const runBg = declare({
  name: 'cmd.run_bg',
  help: 'Start a command in the background, and return its pid.',
  params,
  run: async ({ cmd, ...options }, context) => ({
    pid: (await runCommand(cmd, { ...options, bg: true }, context)).pid,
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
