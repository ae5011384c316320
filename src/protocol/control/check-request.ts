import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { Request } from './control.ts'

/** Throws a usage error that names the field at fault. */
export function checkRequest(message: unknown): Request {
  const result = v.safeParse(Request, message, { abortEarly: true })
  if (result.success) return result.output
  const [issue] = result.issues
  const field = issue.path?.findLast(({ key }) => typeof key === 'string')?.key
  // Our own schemas word their messages to follow the value; the library's begin with "Invalid".
  if (!issue.message.startsWith('Invalid')) {
    throw new MusterError('usage', `${String(field)}: '${String(issue.input)}' ${issue.message}.`)
  }
  throw new MusterError(
    'usage',
    `the agent cannot take the request's ${v.getDotPath(issue) ?? 'form'}. If muster was upgraded, restart the agent.`,
  )
}
