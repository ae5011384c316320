import { writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { preparedHost } from './prepared-host.ts'

const [TOP, OPS, REST] = ['#ops: old\nops-team: cy\n', 'ops : ann,\n\tbob # on call\n', 'root: ops\n']

function withAliases(text: string | null) {
  const files = preparedHost()
  if (text !== null) writeFileSync(files.at('aliases'), text)
  const host = preparedHost(':', {}, { 'aliases.file': files.at('aliases') })
  host.standIn('newaliases', 'echo run >> rebuilt')
  return { host, files }
}

test.each([
  ['present: [name: ops, target: dee]', TOP + OPS + REST, `${TOP}ops: dee\n${REST}`],
  ['present: [name: ops, target: [ann, bob]]', TOP + REST, `${TOP + REST}ops: ann, bob\n`],
  ['present: [name: ops, target: dee]', null, 'ops: dee\n'],
  ['absent: [name: ops]', TOP + OPS + REST, TOP + REST],
  ['absent: [name: ops]', TOP + OPS, TOP],
])('alias.%s changes only its own entry, and rebuilds the database once (%#)', async (state, before, after) => {
  const { host, files } = withAliases(before)
  await host.converges(`alias.${state}`)
  expect([files.text('aliases'), host.text('rebuilt')]).toEqual([after, 'run\n'])
})

test.each([
  ['present: [name: ops, target: [ann, bob]]', TOP + OPS + REST],
  ['absent: [name: ops]', TOP + REST],
  ['absent: [name: ops]', null],
])('alias.%s has nothing to do (%#)', async (state, before) => {
  const { host, files } = withAliases(before)
  await host.holds(`alias.${state}`)
  expect(files.paths()).toBe(before ? 'aliases' : '')
})
