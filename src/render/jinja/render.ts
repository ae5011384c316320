// muster's Jinja, set up as Salt sets up Python's.
import type { RenderContext, Source } from '../context.ts'
import { runTemplate } from './execute.ts'
import { Run } from './run.ts'
import { cachedTemplate } from './template-cache.ts'

export async function renderJinja(source: Source, context: RenderContext): Promise<string> {
  context.signal?.throwIfAborted()
  const run = new Run(context)
  const module = await run.finish(runTemplate(run, cachedTemplate(source, run.dialect), run.globals.snapshot(), 0))
  // Jinja drops each template's last newline, and Salt puts the outermost one's back.
  return module.text() + (source.text.endsWith('\n') ? '\n' : '')
}
