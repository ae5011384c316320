import { integer, text } from '../../functions/params.ts'
import { operand, runTool, tryTool } from '../../os/processes/program.ts'
import { change, declareState, type StateContext, unchanged } from '../declare.ts'
import { name as path } from './file/attributes.ts'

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
  async run({ name, link, path, priority }, context) {
    if ((await display(name, context)).priorities.get(path) === priority)
      return unchanged(`${path} is an alternative for ${name}`)
    return change(context, [`Alternative ${path}`, 'added'], { name, link, path, priority }, () =>
      run(context, '--install', link, name, path, String(priority)),
    )
  },
})

export const remove = declareState({
  name: 'alternatives.remove',
  help: 'Remove an alternative.',
  params: { name: text(), path },
  async run({ name, path }, context) {
    if (!(await display(name, context)).priorities.has(path)) return unchanged(`${path} is no alternative for ${name}`)
    return change(context, [`Alternative ${path}`, 'removed'], { path }, () => run(context, '--remove', name, path))
  },
})

export const set = declareState({
  name: 'alternatives.set',
  help: 'Choose an alternative.',
  params: { name: text(), path },
  async run({ name, path }, context) {
    if ((await display(name, context)).current === path) return unchanged(`${name} is ${path}`)
    return change(context, [`Alternative ${path}`, 'chosen'], { path }, () => run(context, '--set', name, path))
  },
})
