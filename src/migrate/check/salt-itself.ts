// States that install, configure, restart or call Salt. Under muster they go on doing that to Salt.
import { type Declaration, subjectOf } from './declarations.ts'
import type { Remark } from './finding.ts'
import { HOLE, valuesOf } from './outline.ts'

const PART = /^(python3?-)?salt(-(minion|master|syndic|api|common|ssh|cloud|proxy))?(\.service|[=<>@].*)?$/
const COMMAND = /(^|[\s;&|(`'"]|bin\/)salt(-(call|run|key|cp|pip|minion|master|syndic|api|ssh|cloud)\b(?![-/])| +['"-])/
const PATH =
  /(^|\/)(etc|var\/(cache|log|run))\/salt(\/|$)|\/(minion|master)\.d(\/|$)|\/salt-(minion|master|syndic|api)\.service/

/** By module: the arguments to check besides the name, the pattern that shows Salt, and the message. */
const SIGNS = new Map<string, [keys: string[], sign: RegExp, message: string]>([
  ['pkg', [['pkgs', 'sources'], PART, "manages Salt's packages"]],
  ['pip', [['pkgs'], PART, "manages Salt's packages"]],
  ['pkgrepo', [['baseurl', 'key_url'], /saltstack|saltproject/, "manages Salt's repository"]],
  ['service', [[], PART, "manages Salt's service"]],
  ['module', [['m_name'], PART, "manages Salt's service"]],
  ['file', [[], PATH, "manages Salt's files, which muster does not read"]],
  ['cmd', [[], COMMAND, "runs one of Salt's commands"]],
])

export function managesSalt(declaration: Declaration): Remark[] {
  const { id, line, name, args } = declaration
  const found = SIGNS.get(name.replace(/\.[^.]+$/, ''))
  if (!found) return []
  const [keys, sign, message] = found
  const lists = args.filter(({ key }) => ['name', 'names', ...keys].includes(key ?? ''))
  const written = lists.flatMap(valuesOf).map(({ text }) => text)
  const subjects = written.length > 0 ? written : [subjectOf(declaration)]
  // Where a template gives the whole name, the ID is all that there is to go by.
  const isSalt = subjects.every((text) => text === HOLE)
    ? name !== 'cmd.run' && /(^|[-_])salt[-_](minion|master|syndic|api|ssh|cloud)($|[-_](service|pkg|install))/.test(id)
    : subjects.some((text) => sign.test(text))
  return isSalt ? [{ line, kind: 'salt', message: `${name} ${message}` }] : []
}
