import { readFile, statfs } from 'node:fs/promises'
import * as os from 'node:os'
import { globToRegExp } from '../base/glob.ts'
import { rest, text } from '../functions/params.ts'
import { lines, tryTool } from '../os/processes/program.ts'
import { Float } from '../value/value.ts'
import { declare } from './context.ts'

const procLines = async (name: string) => lines(await readFile(`/proc/${name}`, 'utf8'))

export const uptime = declare({
  name: 'status.uptime',
  help: 'Return how long the host has been up.',
  params: {},
  async run(_, context) {
    const seconds = Math.floor(os.uptime())
    const since = Math.floor(Date.now() / 1000) - seconds
    const users = await tryTool(['who'], context).then(
      ({ stdout }) => lines(stdout).length,
      () => 0,
    )
    const time = `${Math.floor((seconds % 86_400) / 3600)}:${Math.floor((seconds % 3600) / 60)}`
    return {
      seconds,
      since_iso: new Date(since * 1000).toISOString().slice(0, 19),
      since_t: since,
      days: Math.floor(seconds / 86_400),
      time,
      users,
    }
  },
})

export const loadavg = declare({
  name: 'status.loadavg',
  help: 'Return the load averages.',
  params: {},
  readOnly: true,
  run: () => new Map(os.loadavg().map((load, index) => [`${[1, 5, 15][index]}-min`, new Float(load)])),
})

export const meminfo = declare({
  name: 'status.meminfo',
  help: 'Return /proc/meminfo.',
  params: {},
  run: async () =>
    new Map(
      (await procLines('meminfo'))
        .map((line) => line.split(/:?\s+/))
        .map(([key, value, unit]) => [key, { value, ...(unit && { unit }) }]),
    ),
})

export const cpuinfo = declare({
  name: 'status.cpuinfo',
  help: 'Return /proc/cpuinfo, for the last processor.',
  params: {},
  run: async () =>
    new Map(
      (await procLines('cpuinfo'))
        .map((line) => line.split(/\s*:\s*/))
        .map(([key, value = '']) => [key, key === 'flags' ? value.split(' ') : value]),
    ),
})

export const diskusage = declare({
  name: 'status.diskusage',
  help: 'Return the available and total bytes at these paths and on these types of file system, or on all.',
  params: { args: rest(text()) },
  async run({ args }) {
    const paths = args.filter((arg) => arg.startsWith('/'))
    const types = (args.length > 0 ? args : ['*']).filter((arg) => !paths.includes(arg)).map((arg) => globToRegExp(arg))
    const mounts = (types.length > 0 ? await procLines('mounts') : [])
      .map((line) => line.split(' '))
      .filter(([, , type = '']) => types.some((glob) => glob.test(type)))
      .map(([, point = '']) =>
        point.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8))),
      )
    const usage = new Map<string, { available: number; total: number }>()
    for (const path of [...paths, ...mounts]) {
      // A mount that cannot be read is left out, unless it was named.
      const found = await statfs(path).catch((error) => (paths.includes(path) ? Promise.reject(error) : null))
      if (found) usage.set(path, { available: found.bavail * found.bsize, total: found.blocks * found.bsize })
    }
    return usage
  },
})

export const vmstats = declare({
  name: 'status.vmstats',
  help: 'Return /proc/vmstat.',
  params: {},
  run: async () =>
    new Map((await procLines('vmstat')).map((line) => line.split(' ')).map(([key, value]) => [key, Number(value)])),
})

export const nproc = declare({
  name: 'status.nproc',
  help: 'Return the number of processors.',
  params: {},
  readOnly: true,
  run: () => os.cpus().length,
})

export const version = declare({
  name: 'status.version',
  help: "Return the kernel's version line.",
  params: {},
  run: async () => (await procLines('version')).join('\n'),
})

export const pid = declare({
  name: 'status.pid',
  help: 'Return the pids whose command line matches a regular expression, one a line.',
  params: { sig: text() },
  run: async ({ sig }, context) => (await tryTool(['pgrep', '-f', '--', sig], context)).stdout.trim(),
})

export const time = declare({
  name: 'status.time',
  help: "Return this host's local time, in a format of strftime.",
  params: { format: text().default('%A, %d. %B %Y %I:%M%p') },
  run: async ({ format }) => (await import('../render/jinja/filters/time.ts')).strftime(new Date(), format),
})
