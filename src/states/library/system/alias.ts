import { text } from '../../../functions/params.ts'
import { runTool, which } from '../../../os/processes/program.ts'
import { str } from '../../../value/python-text.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { steps, upkeep } from '../../plan.ts'
import { editLines } from '../file/edit-file.ts'
import { oneOrMore } from '../file/source.ts'

/** With null for `target`, the alias is removed. */
async function planAlias(name: string, target: string | null, context: StateContext) {
  const { session } = context
  const file = str(await session.call('config.option', ['aliases.file', '/etc/aliases']))
  const edit = await editLines(
    { name: file, create: target !== null, ignore_if_missing: target === null },
    context,
    (lines) => {
      const start = lines.findIndex((line) => /^([^\s:#][^:]*?)\s*:/.exec(line)?.[1] === name)
      const entry = target === null ? [] : [`${name}: ${target}`]
      if (start < 0) return [...lines, ...entry]
      // An indented line continues the one above.
      const next = lines.findIndex((line, index) => index > start && !/^\s+\S/.test(line))
      const old = lines.slice(start, next < 0 ? undefined : next)
      const plain = (all: string[]) => all.join('').replace(/\s+#.*|\s/g, '')
      return plain(old) === plain(entry) ? lines : lines.toSpliced(start, old.length, ...entry)
    },
  )
  if (edit.kind !== 'change' || !(await which('newaliases'))) return edit
  return steps([edit, upkeep(() => runTool(['newaliases'], session.host))])
}

export const present = declareState({
  name: 'alias.present',
  help: 'Set a mail alias.',
  params: { name: text(), target: oneOrMore() },
  plan: ({ name, target }, context) => planAlias(name, target.map(str).join(', '), context),
})

export const absent = declareState({
  name: 'alias.absent',
  help: 'Remove a mail alias.',
  params: { name: text() },
  plan: ({ name }, context) => planAlias(name, null, context),
})
