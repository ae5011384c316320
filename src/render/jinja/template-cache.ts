// Parsed templates. A master renders the same pillar files for every minion, and a state tree imports one map often.
import { limits } from '../../base/limits.ts'
import type { Source } from '../context.ts'
import type { Dialect } from './lexer.ts'
import { parseTemplate } from './parser.ts'
import type { Template } from './syntax.ts'

/** Least recently used first. */
const templates = new Map<string, Template>()
let cachedChars = 0

export function cachedTemplate(source: Source, dialect: Dialect): Template {
  const key = [source.file, ...Object.values(dialect), source.text].join('\0')
  const template = templates.get(key) ?? parseTemplate({ file: source.file, text: source.text }, dialect)
  if (!templates.delete(key)) cachedChars += key.length
  templates.set(key, template)
  for (const oldest of templates.keys()) {
    if (cachedChars <= limits.templateCacheMaxChars) break
    templates.delete(oldest)
    cachedChars -= oldest.length
  }
  return template
}
