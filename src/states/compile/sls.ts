// From the dotted name of a state or pillar file to its text.

import { MusterError } from '../../base/errors.ts'
import { globToRegExp, hasWildcard } from '../../base/glob.ts'
import { mayHold } from '../../protocol/files.ts'
import type { Source } from '../../render/context.ts'
import { SourceError } from '../../render/source-error.ts'
import type { Session } from '../session.ts'

const candidates = (sls: string) => ['.sls', '/init.sls'].map((ending) => sls.replaceAll('.', '/') + ending)

export async function findSls(session: Session, env: string, sls: string): Promise<Source | null> {
  for (const file of candidates(sls)) {
    const text = await session.text(env, file)
    if (text !== null) return { file, text }
  }
  return null
}

export function missingSls(sls: string, env: string): MusterError {
  const hint = sls.endsWith('.sls') ? ' Leave out the .sls.' : ''
  // People often miss that a dot stands for a slash, so the error lists the paths.
  const paths = sls.includes('.') ? `: there is no ${candidates(sls).join(' or ')}.${hint}` : ''
  return new MusterError('usage', `No matching sls found for '${sls}' in env '${env}'${paths}`)
}

/** The names that a glob matches. Any other name, and a glob that matches none, stands for itself. */
export async function expandName(session: Session, env: string, pattern: string): Promise<string[]> {
  if (!hasWildcard(pattern)) return [pattern]
  const glob = globToRegExp(pattern)
  const nameOf = (file: string) => file.replace(/(\/init)?\.sls$/, '').replaceAll('/', '.')
  const fits = (file: string) => /^[^.]+\.sls$/.test(file) && glob.test(nameOf(file))
  const start = pattern.replace(/[*?[].*/s, '').replaceAll('.', '/')
  const matters = (link: string) => (/^[^.]+\/$/.test(link) ? mayHold(link, start) : fits(link))
  const matches = [...new Set((await session.tree.list(env, '', matters)).filter(fits).map(nameOf))].sort()
  return matches.length > 0 ? matches : [pattern]
}

/** Resolves an include such as `.config` or `..common`, written in the file of `sls`. */
export function absoluteName(name: string, sls: string, source: Source): string {
  const rest = name.replace(/^\.+/, '')
  const levels = name.length - rest.length
  if (levels === 0) return name
  const parts = [...sls.split(/[./]/), ...(source.file.endsWith('/init.sls') && !/[./]init$/.test(sls) ? ['init'] : [])]
  if (levels > parts.length) throw faultAt(source, name, `the include '${name}' climbs above the root`)
  return [...parts.slice(0, -levels), rest].filter(Boolean).join('.')
}

/** An error at the line where `words` are written. A template may have made them, and then there is no line. */
export function faultAt(source: Source, words: string, reason: string): MusterError {
  const lines = source.text.split('\n')
  const asKey = lines.findIndex((line) => line.startsWith(`${words}:`))
  const index = asKey >= 0 ? asKey : lines.findIndex((line) => line.includes(words))
  return index < 0 ? new MusterError('usage', `${source.file}: ${reason}`) : new SourceError(source, index + 1, reason)
}
