import { homedir } from 'node:os'
import { isAbsolute } from 'node:path'
import { param } from '../../functions/params.ts'

/** The agent's working directory means nothing to an operator, so a relative path is a mistake. */
export const absolutePath = () =>
  param('an absolute path', true, (value) => {
    const path = typeof value === 'string' ? value.replace(/^~(?=\/|$)/, () => homedir()) : ''
    return isAbsolute(path) ? path : undefined
  })
