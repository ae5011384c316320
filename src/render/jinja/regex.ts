import { limits } from '../../base/limits.ts'
import { withinTime } from '../../base/time-limit.ts'
import { pythonRegExp, type RegexOptions } from '../../value/python-regex.ts'
import { asText, type Item, quote, truthy } from './item.ts'

export function flags(ignoreCase: Item, multiline: Item, anchored = false): RegexOptions {
  return { ignoreCase: truthy(ignoreCase), multiline: truthy(multiline), anchored }
}

/** Uses a template's regular expression, which may not stall the agent. */
export function withRegex<T>(pattern: Item, options: RegexOptions, use: (regex: RegExp) => T): T {
  const regex = pythonRegExp(asText(pattern), options)
  const complaint = `matching ${quote(pattern)} took over ${limits.regexMaxMs} ms; simplify it`
  return withinTime(limits.regexMaxMs, complaint, () => use(regex))
}
