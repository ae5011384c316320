import { flag, listOf, text } from '../../../functions/params.ts'
import { declareState } from '../../declare.ts'
import { editLines } from '../file/edit-file.ts'
import { wordsOf } from '../text-file.ts'

const HOSTS = { name: '/etc/hosts', create: true }
const params = { name: text(), ip: listOf(text()) }

/** A line that is left with no name is removed. */
function withoutName(lines: string[], name: string, isMeant: (ip: string) => boolean): string[] {
  return lines.flatMap((line) => {
    const [ip = '', ...names] = wordsOf(line)
    if (!isMeant(ip) || !names.includes(name)) return line
    if (names.every((each) => each === name)) return []
    return line.replace(/^(\s*\S+)([^#]*)/, (_, address: string, rest: string) => {
      const words = rest.split(/(?<=\S)(?=\s)/).filter((word) => word.trim() !== name)
      // The first name that stays takes over the space after the address.
      return address + words.join('').replace(/^\s+/, /^\s*/.exec(rest)?.[0] ?? ' ')
    })
  })
}

function withName(lines: string[], name: string, ip: string, comment: string): string[] {
  const rows = lines.map(wordsOf)
  const named = rows.findIndex(([address, ...names]) => address === ip && names.includes(name))
  const index = named >= 0 ? named : rows.findIndex(([address]) => address === ip)
  const line = lines[index] ?? `${ip}\t\t${name}`
  const whole = line.replace(/\s*(?:#(.*))?$/s, (tail, old = '') => {
    const added = index >= 0 && named < 0 ? ` ${name}` : ''
    return added + (comment && comment !== old.trim() ? `\t\t# ${comment}` : tail)
  })
  return index < 0 ? [...lines, whole] : lines.with(index, whole)
}

export const present = declareState({
  name: 'host.present',
  help: 'Give a name these addresses in /etc/hosts. clean takes it from any other.',
  params: { ...params, comment: text().default(''), clean: flag().default(false) },
  plan: ({ name, ip, comment, clean }, context) =>
    editLines(HOSTS, context, (lines) =>
      ip.reduce(
        (all, address) => withName(all, name, address, comment),
        withoutName(lines, name, (address) => clean && !ip.includes(address)),
      ),
    ),
})

export const absent = declareState({
  name: 'host.absent',
  help: 'Take a name from these addresses in /etc/hosts.',
  params,
  plan: ({ name, ip }, context) =>
    editLines(HOSTS, context, (lines) => withoutName(lines, name, (each) => ip.includes(each))),
})
