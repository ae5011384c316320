// Checks one file of a tree, by what kind of file it is.

import type { Settings } from '../../config/settings.ts'
import { parseSaltUrl } from '../../protocol/files.ts'
import type { Source } from '../../render/context.ts'
import { parseTemplate } from '../../render/jinja/parser.ts'
import { dialectOf } from '../../render/jinja/run.ts'
import type { Statement, Template } from '../../render/jinja/syntax.ts'
import { renderersOf } from '../../render/pipeline.ts'
import { SourceError } from '../../render/source-error.ts'
import { faultOfRenderers } from '../renderers.ts'
import { argumentOf, type Declaration, declarationsIn } from './declarations.ts'
import { type Remark, unsupported } from './finding.ts'
import type { FunctionCatalog } from './function-catalog.ts'
import { outlineOf, valuesOf } from './outline.ts'
import { managesSalt } from './salt-itself.ts'
import { checkState } from './state.ts'
import { checkTemplate, importsOf } from './template.ts'

export interface CheckedFile {
  remarks: Remark[]
  /** False for a file that may be another program's template. Its remarks count only once another file `uses` it. */
  isCertain: boolean
  /** The paths that this file renders with Jinja. */
  uses: string[]
}

export interface Checker {
  settings: Settings
  catalog: FunctionCatalog
  isPillar: boolean
}

const JINJA_NAME = /\.(jinja2?|j2)$/
const SALT_VARIABLE = /\{[{%][^}]{0,200}\b(salt|pillar|grains)[.[]/
const MAKO_LINE = /^[ \t]*%[ \t]*(if|for) .*:[ \t]*$/

export function checkFile(source: Source, checker: Checker): CheckedFile {
  const { file, text } = source
  if (file.endsWith('.sls')) return checkSls(source, checker)
  const mako = text.split(/\r?\n/).findIndex((line) => MAKO_LINE.test(line))
  if (file.endsWith('.mako') || (mako >= 0 && /^[ \t]*%[ \t]*end(if|for)\b/m.test(text)))
    return { remarks: [unsupported(Math.max(1, mako + 1), 'Mako needs Python')], isCertain: true, uses: [] }
  const isCertain = JINJA_NAME.test(file) || (SALT_VARIABLE.test(text) && !/\.(md|rst|example)$/.test(file))
  const { remarks, uses } = checkJinja(source, checker, false)
  return { remarks, uses, isCertain }
}

function checkJinja(source: Source, { settings, catalog }: Checker, isSls: boolean) {
  let template: Template
  try {
    template = parseTemplate(source, dialectOf(settings.raw, isSls))
  } catch (error) {
    if (error instanceof SourceError) return { remarks: [unsupported(error.line, error.reason)], uses: [], body: [] }
    throw error
  }
  return { remarks: checkTemplate(template, catalog), uses: importsOf(template), body: template.body }
}

function checkSls(source: Source, checker: Checker): CheckedFile {
  const renderers = renderersOf(source.text, checker.settings.states.renderer)
  const fault = faultOfRenderers(renderers)
  if (fault) return { remarks: [unsupported(1, fault)], isCertain: true, uses: [] }
  const plain: Statement[] = [{ kind: 'text', text: source.text, line: 1 }]
  const { remarks, uses, body } = renderers.includes('jinja')
    ? checkJinja(source, checker, true)
    : { remarks: [], uses: [], body: plain }
  // A formula keeps sample pillars beside its states.
  const isData = checker.isPillar || /(^|\/)pillars?[/.]|(^|[/_])top\.sls$/.test(source.file)
  const declarations = isData || !renderers.includes('yaml') ? [] : declarationsIn(outlineOf(body))
  return {
    remarks: [
      ...remarks,
      ...declarations.flatMap((each) => [...checkState(each, checker.catalog), ...managesSalt(each)]),
    ],
    isCertain: true,
    uses: [...uses, ...declarations.flatMap(templatesOf)],
  }
}

function templatesOf(declaration: Declaration): string[] {
  const source = argumentOf(declaration, 'source')
  if (!source || !argumentOf(declaration, 'template')?.value.includes('jinja')) return []
  return valuesOf(source).flatMap(({ text }) => parseSaltUrl(text)?.path ?? [])
}
