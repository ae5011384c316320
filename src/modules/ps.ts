import { statfs } from 'node:fs/promises'
import * as os from 'node:os'
import { setTimeout } from 'node:timers/promises'
import { MusterError } from '../base/errors.ts'
import { flag, integer, seconds, text } from '../functions/params.ts'
import { requireUser } from '../os/accounts.ts'
import { sendSignal } from '../os/processes/process.ts'
import { lines, runTool } from '../os/processes/program.ts'
import { pythonRegExp } from '../value/python-regex.ts'
import { Float } from '../value/value.ts'
import { declare, type FunctionContext } from './context.ts'
import { bounded } from './file/edit-text.ts'
import { absolutePath } from './file/path.ts'

const signal = integer().default(15)
const percentOf = (part: number, whole: number) => new Float(whole > 0 ? Math.round((part / whole) * 1000) / 10 : 0)

async function processes(column: 'comm' | 'args', context: FunctionContext) {
  const table = await runTool(['ps', '-A', '-ww', '-o', 'pid=', '-o', 'uid=', '-o', `${column}=`], context)
  return [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+(.*)$/gm)].map(([, pid, uid, label = '']) => ({
    pid: Number(pid),
    uid: Number(uid),
    label,
  }))
}

async function matching(
  holds: (label: string) => boolean,
  { user, full }: { user?: string; full: boolean },
  context: FunctionContext,
) {
  const uid = user ? (await requireUser(user, context)).uid : undefined
  const all = await processes(full ? 'args' : 'comm', context)
  return bounded(() => all.filter((each) => each.uid === (uid ?? each.uid) && holds(each.label)).map(({ pid }) => pid))
}

export const getPidList = declare({
  name: 'ps.get_pid_list',
  help: 'List all pids.',
  params: {},
  run: async (_, context) => (await processes('comm', context)).map(({ pid }) => pid),
})

export const pgrep = declare({
  name: 'ps.pgrep',
  help: 'List the pids whose name, or with full whose command line, holds the pattern. None if there are none.',
  params: {
    pattern: text(),
    user: text().optional(),
    full: flag().default(false),
    pattern_is_regex: flag().default(false),
  },
  async run({ pattern, ...options }, context) {
    const regex = options.pattern_is_regex ? pythonRegExp(pattern) : undefined
    const pids = await matching((label) => regex?.test(label) ?? label.includes(pattern), options, context)
    return pids.length > 0 ? pids : null
  },
})

export const pkill = declare({
  name: 'ps.pkill',
  help: 'Signal the processes of this name, or with full those whose command line holds it. The agent is spared.',
  params: { pattern: text(), user: text().optional(), signal, full: flag().default(false) },
  async run({ pattern, ...options }, context) {
    if (pattern.trim() === '') throw new MusterError('usage', 'An empty pattern would match every process.')
    const pids = await matching(
      (label) => (options.full ? label.includes(pattern) : label === pattern),
      options,
      context,
    )
    const killed = pids.filter((pid) => pid !== process.pid && sendSignal(pid, options.signal))
    return killed.length > 0 ? { killed } : null
  },
})

export const killPid = declare({
  name: 'ps.kill_pid',
  help: 'Signal a process. Returns False if it could not be signalled.',
  params: { pid: integer(), signal },
  run({ pid, signal }) {
    if (pid < 1) throw new MusterError('usage', `${pid} is not a pid.`)
    return sendSignal(pid, signal)
  },
})

export const psaux = declare({
  name: 'ps.psaux',
  help: 'Return the lines of ps aux that hold this text.',
  params: { name: text() },
  async run({ name }, context) {
    const found = lines(await runTool(['ps', 'auxww'], context))
      .slice(1)
      .filter((line) => line.includes(name))
    return [name, found, `${found.length} occurrence(s).`]
  },
})

export const cpuPercent = declare({
  name: 'ps.cpu_percent',
  help: 'Return how busy the processors are over an interval.',
  params: { interval: seconds().default(0.1) },
  async run({ interval }, { signal }) {
    const sample = () =>
      os.cpus().reduce(
        (sum, { times: { idle, user, nice, sys, irq } }) => ({
          idle: sum.idle + idle,
          busy: sum.busy + user + nice + sys + irq,
        }),
        { idle: 0, busy: 0 },
      )
    const before = sample()
    await setTimeout(interval * 1000, undefined, { signal })
    const { idle, busy } = sample()
    return percentOf(busy - before.busy, busy - before.busy + idle - before.idle)
  },
})

export const virtualMemory = declare({
  name: 'ps.virtual_memory',
  help: 'Return the total, available and used memory, in bytes.',
  params: {},
  run() {
    const [total, available] = [os.totalmem(), os.freemem()]
    return { total, available, percent: percentOf(total - available, total), used: total - available }
  },
})

export const diskUsage = declare({
  name: 'ps.disk_usage',
  help: 'Return the space of the file system that holds a path, in bytes.',
  params: { path: absolutePath() },
  async run({ path }) {
    const { bsize, blocks, bfree, bavail } = await statfs(path)
    return {
      total: blocks * bsize,
      used: (blocks - bfree) * bsize,
      free: bavail * bsize,
      percent: percentOf(blocks - bfree, blocks - bfree + bavail),
    }
  },
})

export const totalPhysicalMemory = declare({
  name: 'ps.total_physical_memory',
  help: 'Return the memory, in bytes.',
  params: {},
  run: () => os.totalmem(),
})
export const numCpus = declare({
  name: 'ps.num_cpus',
  help: 'Return the number of processors.',
  params: {},
  run: () => os.cpus().length,
})
export const bootTime = declare({
  name: 'ps.boot_time',
  help: 'Return when the host booted, in seconds since 1970.',
  params: {},
  run: () => Math.round(Date.now() / 1000 - os.uptime()),
})
