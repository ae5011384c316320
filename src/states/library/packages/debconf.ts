import { MusterError } from '../../../base/errors.ts'
import { dict, text } from '../../../functions/params.ts'
import { runTool, tryTool } from '../../../os/processes/program.ts'
import { str } from '../../../value/python-text.ts'
import { isDict, type Value } from '../../../value/value.ts'
import { declareState } from '../../declare.ts'
import { change, unchanged } from '../../plan.ts'

/** debconf takes any word but `true` for false. */
function booleanOf(question: string, value: Value): string {
  if (/^(true|yes|on|1)$/i.test(str(value))) return 'true'
  if (/^(false|no|off|0|)$/i.test(str(value ?? ''))) return 'false'
  throw new MusterError('usage', `The question ${question} is a boolean, and needs True or False.`)
}

function readAnswer([key, written]: [Value, Value]) {
  const [type, value] = ['type', 'value'].map((field) => (isDict(written) ? written.get(field) : undefined))
  const question = str(key)
  if (type === undefined || value === undefined)
    throw new MusterError('usage', `The question ${question} needs a type and a value.`)
  const answer = type === 'boolean' ? booleanOf(question, value) : str(value ?? '')
  if (/\s/.test(question + str(type)) || /[\r\n]/.test(answer))
    throw new MusterError(
      'usage',
      `The question ${question} and its type must be one word each, and its value one line.`,
    )
  return { question, type: str(type), answer }
}

export const set = declareState({
  name: 'debconf.set',
  help: "Answer a Debian package's questions. data maps each to a type and a value.",
  params: { name: text(), data: dict() },
  async plan({ name, data }, context) {
    if (!/^\S+$/.test(name)) throw new MusterError('usage', `The name must be a package's, and '${name}' is not.`)
    const { host } = context.session
    const answers = [...data].map(readAnswer)
    const stdin = answers.map(({ question }) => `GET ${question}\n`).join('')
    const stored = (await tryTool(['debconf-communicate'], host, { stdin })).stdout.split('\n')
    const wrong = answers
      .map((each, index) => ({ ...each, reply: stored[index]?.trim() ?? '' }))
      .filter(({ answer, reply }) => reply !== `0 ${answer}`.trim())
    if (wrong.length === 0) return unchanged(`The questions of ${name} have these answers`)
    const differences = wrong.map(({ question, type, answer, reply }) => {
      const shown = (value: string) => (type === 'password' ? '(password hidden)' : value)
      const old = /^0\b/.test(reply) ? shown(reply.slice(2)) : null
      return { resource: 'debconf answer', name: question, old, new: shown(answer) }
    })
    const changes = Object.fromEntries(differences.map((each) => [each.name, each.new]))
    const selections = wrong.map(({ question, type, answer }) => `${name} ${question} ${type} ${answer}\n`).join('')
    return change(differences, [`The questions of ${name}`, 'answered'], changes, () =>
      runTool(['debconf-set-selections'], host, { stdin: selections }),
    )
  },
})
