// Finds the states, or the reactions, in the outline of a file.
import { HOLE, type Outline, unquoted } from './outline.ts'

export interface Declaration {
  id: string
  line: number
  /** Such as `file.managed`, or a reactor's `local.cmd.run`. A function that a template chooses is `*`. */
  name: string
  args: Outline[]
  /** The arguments that are sure to be rendered with it. The others may belong to another branch's function. */
  ownArgs: Outline[]
}

const DOTTED = new RegExp(`^[a-z]\\w*(\\.[\\w${HOLE}]+)+$`, 'i')
const WORD = /^[a-z]\w*$/i

export function declarationsIn(outline: Outline[]): Declaration[] {
  return outline.flatMap((node): Declaration[] => {
    const { key: id, line, value, children } = node
    if (id === 'extend') return declarationsIn(children)
    if (id === null || node.isItem || id === 'include' || id === 'exclude') return []
    if (DOTTED.test(value)) return [{ id, line, name: value, args: [], ownArgs: [] }]
    return value === '' && children.every(isStateShaped) ? children.flatMap((child) => declaredBy(id, child)) : []
  })
}

/** A state file may also hold plain data, for others to import. */
function isStateShaped({ key, value, isItem, children }: Outline): boolean {
  if (key === null) return !isItem
  return (value === '' || /^[[&*]/.test(value) || value.includes(HOLE)) && children.every((child) => child.isItem)
}

function declaredBy(id: string, { key, value, line, branch, children }: Outline): Declaration[] {
  const args = children.filter((child) => child.key !== null)
  const declare = (name: string, where: { line: number; branch: string }) => {
    const ownArgs = args.filter((arg) => arg.branch.startsWith(where.branch))
    return { id, line: where.line, name: name.replace(new RegExp(`\\w*${HOLE}.*`), '*'), args, ownArgs }
  }
  const written = key ?? unquoted(value)
  if (DOTTED.test(written)) return [declare(written, { line, branch })]
  const functions = children.filter((child) => child.key === null && WORD.test(child.value))
  return WORD.test(written) ? functions.map((child) => declare(`${written}.${child.value}`, child)) : []
}

export function argumentOf({ args }: Declaration, key: string): Outline | undefined {
  return args.findLast((arg) => arg.key === key)
}

/** What a state acts on: its name, or else its ID. */
export function subjectOf(declaration: Declaration): string {
  return unquoted(argumentOf(declaration, 'name')?.value ?? declaration.id)
}
