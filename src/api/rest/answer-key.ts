// A client proves that it submitted the job that it follows by a random key, which only that client keeps.

import { MusterError } from '../../base/errors.ts'
import type { Control } from '../../features/control.ts'

export const ANSWER_KEY_HEADER = 'X-Answer-Key'

export function withAnswerKey(control: Control, answerKey: string | undefined): Control {
  if (answerKey === undefined) return control
  if (!/^[\w-]{32,128}$/.test(answerKey))
    throw new MusterError('usage', `${ANSWER_KEY_HEADER} must be 32 to 128 random letters and digits.`)
  return (request, signal) => {
    const takesKey = request.type === 'exec' || request.type === 'job-retry' || request.type === 'job-watch'
    return control(takesKey ? { ...request, answerKey } : request, signal)
  }
}
