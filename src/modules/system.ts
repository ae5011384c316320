import { hostname } from 'node:os'
import { setTimeout } from 'node:timers/promises'
import { formatDuration } from '../base/duration.ts'
import { MusterError } from '../base/errors.ts'
import { flag, integer, seconds } from '../functions/params.ts'
import { runTool } from '../os/processes/program.ts'
import { readSystemFile } from '../os/system-file.ts'
import { declare, type FunctionContext } from './context.ts'

function shutDown(
  kind: 'reboot' | 'poweroff',
  inMinutes: number | undefined,
  context: FunctionContext,
): Promise<string> {
  const windows = [kind === 'reboot' ? '/r' : '/s', '/t', String((inMinutes ?? 0) * 60)]
  const unix = [kind === 'reboot' ? '-r' : '-h', inMinutes ? `+${inMinutes}` : 'now']
  return runTool(['shutdown', ...(process.platform === 'win32' ? windows : unix)], context)
}

export const reboot = declare({
  name: 'system.reboot',
  help: 'Reboot, in at_time minutes. With wait, the job is ok only once the host is back with a new boot id.',
  params: { at_time: integer().optional(), wait: flag().default(false), timeout: seconds().default('15m') },
  async run({ at_time, wait, timeout }, context) {
    if (!wait) return shutDown('reboot', at_time, context)
    const bootId = await readSystemFile('/proc/sys/kernel/random/boot_id')
    if (!bootId)
      throw new MusterError(
        'failed',
        'This host has no boot id, so wait=True cannot tell a reboot. It was not rebooted.',
      )
    if (context.resumed === bootId)
      throw new MusterError('failed', 'The agent restarted, but the host did not: its boot id is the same.')
    if (context.resumed !== undefined) return true

    const waitMs = (timeout + (at_time ?? 0) * 60) * 1000
    await context.announceAbsence(waitMs, bootId)
    await shutDown('reboot', at_time, context)
    await setTimeout(waitMs, undefined, { signal: context.signal })
    throw new MusterError('failed', `The host is still up ${formatDuration(waitMs)} after it was told to reboot.`)
  },
})

export const shutdown = declare({
  name: 'system.shutdown',
  help: 'Power the host off, in at_time minutes.',
  params: { at_time: integer().optional() },
  run: ({ at_time }, context) => shutDown('poweroff', at_time, context),
})

export const poweroff = declare({ ...shutdown, name: 'system.poweroff', help: 'The same as system.shutdown.' })

export const getComputerName = declare({
  name: 'system.get_computer_name',
  help: "Return the host's name.",
  params: {},
  readOnly: true,
  run: () => hostname(),
})

export const getSystemDateTime = declare({
  name: 'system.get_system_date_time',
  help: "Return the host's local time, as YYYY-MM-DD hh:mm:ss.",
  params: {},
  readOnly: true,
  run: () =>
    new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' '),
})
