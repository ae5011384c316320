// Writes docs/state-reference.md from the declarations. Run it with `npm run docs:states`.

import { writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { catalog } from '../src/features/list.ts'
import { usage } from '../src/functions/declare.ts'
import { exceptionFor, readUnsupported } from '../src/states/arguments.ts'

export const PAGE = new URL('../docs/state-reference.md', import.meta.url)

const INTRODUCTION = `# State reference

Every state function, with its arguments and their defaults. [States](states.md) has the requisites and checks that all
of them take. \`muster call sys.state_doc NAME\` adds each argument's type. \`npm run docs:states\` generates this page.

An argument listed as not supported fails its state, unless it has Salt's default value. One listed as without effect
changes nothing on a host under Salt either. Any other unknown argument gets a warning in the result.
`

const note = (label: string, keys: string[]) => (keys.length > 0 ? `\n${label}: ${keys.join(', ')}.\n` : '')

export async function stateReference(): Promise<string> {
  const sections = (await catalog.states.all()).map((state) => {
    const lacking = [...readUnsupported(state.unsupported).keys()].map((key) => key + exceptionFor(state, key))
    const notes = note('Not supported', lacking) + note('Without effect', state.ignored?.split(/\s+/) ?? [])
    const helps = Object.entries(state.params).flatMap(([key, { help }]) => (help ? `- \`${key}\`: ${help}\n` : []))
    const list = helps.length > 0 ? `\n${helps.join('')}` : ''
    return `## ${state.name}\n\n${state.help}\n\n\`${usage(state)}\`\n${list}${notes}`
  })
  return [INTRODUCTION, ...sections].join('\n')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, await stateReference())
