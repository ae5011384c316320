import { integer, text } from '../../../functions/params.ts'
import { operand, runTool, tryTool } from '../../../os/processes/program.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { change, unchanged } from '../../plan.ts'
import { name as path } from '../file/attributes.ts'

const TOOL = 'update-alternatives'

/** Each path with its priority, and the one in use. Debian's and Red Hat's tools print both alike. */
async function display(name: string, { session }: StateContext) {
  const { stdout } = await tryTool([TOOL, '--display', operand(name, "alternative's name")], session.host)
  const rows = [...stdout.matchAll(/^(\/.*?) - .*priority (-?\d+)/gm)]
  return {
    priorities: new Map(rows.map(([, each, priority]) => [each, Number(priority)])),
    current: /link currently points to (.*)/.exec(stdout)?.[1],
  }
}

const run = ({ session }: StateContext, ...words: string[]) => runTool([TOOL, ...words], session.host)

export const install = declareState({
  name: 'alternatives.install',
  help: 'Add an alternative, with a priority.',
  params: { name: text(), link: path, path, priority: integer() },
  async plan({ name, link, path, priority }, context) {
    const old = (await display(name, context)).priorities.get(path)
    if (old === priority) return unchanged(`${path} is an alternative for ${name}`)
    const difference = { resource: 'alternative', name: `${name}: ${path}`, old, new: priority }
    return change(difference, [`Alternative ${path}`, 'added'], { name, link, path, priority }, () =>
      run(context, '--install', link, name, path, String(priority)),
    )
  },
})

export const remove = declareState({
  name: 'alternatives.remove',
  help: 'Remove an alternative.',
  params: { name: text(), path },
  async plan({ name, path }, context) {
    const old = (await display(name, context)).priorities.get(path)
    if (old === undefined) return unchanged(`${path} is no alternative for ${name}`)
    const difference = { resource: 'alternative', name: `${name}: ${path}`, old, new: null }
    return change(difference, [`Alternative ${path}`, 'removed'], { path }, () => run(context, '--remove', name, path))
  },
})

export const set = declareState({
  name: 'alternatives.set',
  help: 'Choose an alternative.',
  params: { name: text(), path },
  async plan({ name, path }, context) {
    const old = (await display(name, context)).current
    if (old === path) return unchanged(`${name} is ${path}`)
    const difference = { resource: 'chosen alternative', name, old, new: path }
    return change(difference, [`Alternative ${path}`, 'chosen'], { path }, () => run(context, '--set', name, path))
  },
})
