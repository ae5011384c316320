import { text } from '../functions/params.ts'
import { toolError, tryTool } from '../os/processes/program.ts'
import { declare, type FunctionContext } from './context.ts'

/** Each mount point, with df's columns under these names. */
async function df(option: string, columns: string[], context: FunctionContext) {
  const result = await tryTool(['df', '-P', option], context)
  const rows = [...result.stdout.matchAll(/^(.+?)\s+([\d-]+)\s+([\d-]+)\s+([\d-]+)\s+(\d+%|-)\s+(.+)$/gm)]
  // One mount that cannot be read makes df fail, though it has listed the rest.
  if (rows.length === 0) throw toolError(['df'], result)
  return new Map(
    rows.map((row) => [
      row[6],
      Object.fromEntries(['filesystem', ...columns].map((name, index) => [name, row[index + 1]])),
    ]),
  )
}

const space = (context: FunctionContext) => df('-k', ['1K-blocks', 'used', 'available', 'capacity'], context)

export const usage = declare({
  name: 'disk.usage',
  help: 'Return the space on each mounted file system, in KiB.',
  params: {},
  run: (_, context) => space(context),
})

export const inodeusage = declare({
  name: 'disk.inodeusage',
  help: 'Return the inodes of each mounted file system.',
  params: {},
  run: (_, context) => df('-i', ['inodes', 'used', 'free', 'use'], context),
})

export const percent = declare({
  name: 'disk.percent',
  help: 'Return how full one mount point is, or each.',
  params: { args: text().optional() },
  async run({ args: mount }, context) {
    const all = new Map([...(await space(context))].map(([point, { capacity }]) => [point, capacity]))
    if (mount && !all.has(mount)) context.fail(`'${mount}' is not a mount point`)
    return mount ? (all.get(mount) ?? {}) : all
  },
})
