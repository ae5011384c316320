// Works out what one function or state in a master's job would do to a host's grains.
import { RECEIVE } from '../../../protocol/files.ts'
import { loadYaml } from '../../../render/yaml-load.ts'
import { escapeRegex } from '../../../value/python-regex.ts'
import { str } from '../../../value/python-text.ts'
import { isTruthy } from '../../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../../value/value.ts'
import { isSame } from './changes.ts'
import { atomsOf, isFact } from './interpolation.ts'

type Grain = Value | undefined

/** A function with its arguments by name. If it writes a whole file, the arguments include `content`. */
export interface Step {
  fun: string
  args: Dict
}

/**
 * A step's effect on one grain, or null if it has none. `value` is what the step makes of the accepted value, and
 * `isDone` says whether the minion's claim agrees with that.
 */
export type Order = (name: string, accepted: Grain, claim: Grain) => { value: Grain; isDone: boolean } | null

const GRAINS_FILE = /(^|[\\/])grains$/
const CONFIG_FILE = /(^|[\\/])(muster\.yaml|muster\.d[\\/][^\\/]+)$/
const WHOLE_WRITE = /^(file\.(write|managed|serialize|remove|absent)|cp\.(get_file|get_url))$/
const LINE_EDIT = /^file\.(append|prepend|replace|line|blockreplace|keyvalue|comment|uncomment)$/
const SHELL_WRITE =
  /(>|\b(tee|sed|perl|yq|rm|(Set|Add)-Content)\b).*(\bgrains\b|muster\.(yaml|d))|\bgrains\.(set|del|append|remove)/s

export function pathOf({ fun, args }: Step): string {
  return str(args.get(fun.startsWith('cp.') ? 'dest' : args.has('path') ? 'path' : 'name') ?? '')
}

/** Whether the step replaces the whole content of a file that holds grains. */
export function writesGrains(step: Step): boolean {
  const path = pathOf(step)
  return (WHOLE_WRITE.test(step.fun) || step.fun === RECEIVE) && (GRAINS_FILE.test(path) || CONFIG_FILE.test(path))
}

export function ordersOf(step: Step): Order[] {
  const { fun, args } = step
  if (isTruthy(args.get('test'))) return []
  if (fun.startsWith('grains.')) return ofFunction(fun.slice('grains.'.length), args)
  if (writesGrains(step)) return ofFile(step)
  const path = pathOf(step)
  if (LINE_EDIT.test(fun) && (GRAINS_FILE.test(path) || CONFIG_FILE.test(path))) {
    const lines = ['pattern', 'regex', 'match', 'key', 'repl', 'value', 'content', 'text', 'lines', 'args']
    const text = lines.flatMap((key) => atomsOf(args.get(key))).join(' ')
    return [ofText(text, { removes: /replace|line|comment/.test(fun), empties: false })]
  }
  if (fun.startsWith('module.')) {
    const text = atomsOf(args).join(' ')
    return /\bgrains\.(set|del|append|remove)/.test(text)
      ? [ofText(text, { removes: /grains\.del/.test(text), empties: false })]
      : []
  }
  if (!fun.startsWith('cmd.')) return []
  const script = ['cmd', 'name', 'code', 'content'].flatMap((key) => atomsOf(args.get(key))).join('\n')
  const commands = script.replaceAll('\\n', '\n').split(/;|&&|\|\|/)
  return commands
    .filter((command) => SHELL_WRITE.test(command.replace(/\d?>\s*(\/dev\/null|&\d)/g, '')))
    .map((command) =>
      ofText(command, {
        removes: /\b(sed|perl|yq|grains\.del\w+)\b/.test(command),
        empties: /((?<!>)>(?!>)|\brm\b|\btee\b(?! +-a))[^\n|]*\bgrains\b/.test(command),
      }),
    )
}

/** An order that applies the edit to the accepted value, so that the minion can add nothing of its own. */
function edit([top, ...path]: string[], change: (old: Grain) => Grain): Order {
  const at = (parent: Grain, [key, ...deeper]: string[]): Grain => {
    if (key === undefined) return change(parent)
    const dict: Dict = new Map(isDict(parent) ? parent : [])
    return dict.set(key, at(dict.get(key), deeper) ?? null)
  }
  return (name, accepted, claim) =>
    name === top ? { value: at(accepted, path), isDone: isSame(at(claim, path), claim) } : null
}

function ofFunction(fun: string, args: Dict): Order[] {
  const key = str(args.get('key') ?? args.get('name') ?? '')
  const path = fun === 'setval' ? [key] : key.split(str(args.get('delimiter') ?? ':'))
  const value = args.get('val') ?? args.get('value') ?? null
  const isDestructive = fun === 'delkey' || isTruthy(args.get('destructive'))
  const setTo = (given: Value) => () => (given === null && isDestructive ? undefined : given)
  const without = (items: Value[], others: Value[]) =>
    items.filter((item) => !others.some((other) => isSame(item, other)))
  const listed = (old: Grain): Value[] => [old ?? []].flat()
  const all = args.get('grains')
  switch (fun) {
    case 'setvals':
      return isDict(all) ? [...all].map(([name, item]) => edit([str(name)], setTo(item))) : []
    case 'setval':
    case 'set':
    case 'present':
      return [edit(path, setTo(value))]
    case 'delval':
    case 'delkey':
    case 'absent':
      return [edit(path, setTo(null))]
    case 'append':
    case 'list_present':
      return [edit(path, (old) => [...listed(old), ...without([value].flat(), listed(old))])]
    case 'remove':
    case 'list_absent':
      return [edit(path, (old) => without(listed(old), [value].flat()))]
    default:
      return []
  }
}

function ofFile(step: Step): Order[] {
  const isGrainsFile = GRAINS_FILE.test(pathOf(step))
  const content = /remove|absent/.test(step.fun) ? '' : step.args.get('content')
  const data = typeof content === 'string' ? parsed(content) : content
  const grains = isGrainsFile || !isDict(data) ? data : data.get('grains')
  if (!isDict(grains)) return []
  return [
    (name, accepted, claim) => {
      const value = grains.get(name)
      // A grain that the file lacks may come from another source, so its absence orders nothing.
      if (value === undefined && (!isGrainsFile || claim !== undefined || isFact(name))) return null
      return { value: isSame(value, claim) ? value : accepted, isDone: isSame(value, claim) }
    },
  ]
}

function parsed(yaml: string): Grain {
  try {
    return loadYaml(yaml, 'grains') ?? new Map()
  } catch {
    return undefined
  }
}

/**
 * A command's effect cannot be computed, so it counts if its text spells out the change: the grain's name or a removed
 * value, followed by every new value.
 */
function ofText(text: string, { removes, empties }: { removes: boolean; empties: boolean }): Order {
  const token = (atom: string) =>
    new RegExp(`(?<![\\w.-])${escapeRegex(atom).replace(/\\([^\w^$.*+?()[\]{}|\\])/g, '$1')}(?![\\w-]|\\.\\w)`, 'gi')
  const spelled = (grain: Grain): string[] => {
    if (isDict(grain)) return [...grain].flat().flatMap(spelled)
    return Array.isArray(grain) ? grain.flatMap(spelled) : grain === undefined ? [] : [str(grain)]
  }
  return (name, accepted, claim) => {
    const [had, has] = [spelled(accepted), spelled(claim)]
    const gone = had.filter((atom) => !has.includes(atom))
    const after = (anchor: string) =>
      [...text.matchAll(token(anchor))].map(({ index }) => text.slice(index).split(/[\n"']\w[\w-]*:\s|\s[>|]/)[0] ?? '')
    const named = after(name)
    if (claim === undefined) {
      if (named.length > 0) return { value: removes ? claim : accepted, isDone: removes }
      return empties && !isFact(name) ? { value: claim, isDone: true } : null
    }
    const part = (named.length > 0 || !removes ? named : gone.flatMap(after)).join('\n')
    if (part === '') return null
    const holds = (atoms: string[]) => atoms.every((atom) => token(atom).test(part))
    const come = has.filter((atom) => !had.includes(atom))
    const isDone = (has.length > 0 && holds(has)) || (holds(come) && (holds(gone) || (removes && had.length === 1)))
    return { value: isDone ? claim : accepted, isDone }
  }
}
