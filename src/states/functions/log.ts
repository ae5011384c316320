// Templates log whole maps of settings, pillar and all. So a message goes to the job's output, never to the agent's log.
import { anything } from '../../functions/params.ts'
import { declare } from '../../modules/context.ts'
import { str } from '../../value/python-text.ts'
import { callingSession } from '../session.ts'

const logging = (level: string, isDetail: boolean) =>
  declare({
    name: `log.${level}`,
    help: `Write a message to the job's output${isDetail ? ", if the agent's log_level is debug" : ''}.`,
    params: { message: anything() },
    run({ message }, context) {
      const host = callingSession(context)?.host ?? context
      if (!isDetail || ['debug', 'trace'].includes(host.settings.logLevel)) host.output(`${level}: ${str(message)}\n`)
      return true
    },
  })

export const debug = logging('debug', true)
export const info = logging('info', false)
export const warning = logging('warning', false)
export const error = logging('error', false)
export const critical = logging('critical', false)
export const exception = logging('exception', false)
