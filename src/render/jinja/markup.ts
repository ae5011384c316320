// In Salt some filters mark their text as safe HTML, and other text that is combined with it gets escaped. A config
// file seldom wants that, so it is refused. Strings carry no mark here: it is inferred from the expression or the text.
import { Callable, checkCount, fail, type Item, settle, show, type Work } from './item.ts'
import type { Scope } from './scope.ts'
import type { Expression } from './syntax.ts'

const MARKING = new Set(['safe', 'e', 'escape', 'forceescape', 'json', 'yaml', 'xml', 'python'])
const KEEPING = new Set(['indent', 'trim', 'lower', 'upper', 'capitalize', 'center', 'string', 'truncate', 'format'])
/** The methods of marked text that escape their arguments. */
const ESCAPING = new Set(['replace', 'join', 'format', 'format_map'])
const SPECIAL = /[&<>"']/
const KEY_CHARS = 100

const keyOf = (text: string) => `${text.length} ${text.slice(0, KEY_CHARS)}`

/** Whether the expression itself shows that its result is marked. */
export function isMarkup(node: Expression, scope: Scope): boolean {
  if (node.kind === 'name') return scope.isMarkup(node.name)
  if (node.kind === 'binary')
    return node.operator === '+' && (isMarkup(node.left, scope) || isMarkup(node.right, scope))
  if (node.kind !== 'filter') return false
  return MARKING.has(node.applied.name) || (KEEPING.has(node.applied.name) && isMarkup(node.operand, scope))
}

/** The marked texts of one render, so that they are recognised after passing through a macro, a list or a dict. */
export class MarkupTracker {
  readonly #keys = new Set<string>()
  /** The texts that the expression being printed has marked. */
  #fresh: string[] | undefined

  /** Whether an item from `node` is marked. An equal text from elsewhere counts too, unless it is a literal. */
  has(item: Item, node?: Expression): boolean {
    if (this.#keys.size === 0 || typeof item !== 'string' || node?.kind === 'literal') return false
    return !(node?.kind === 'binary' && node.operator === '~') && this.#keys.has(keyOf(item))
  }

  /** MarkupTracker a text, or those of a list, and returns it. */
  add(item: Item): Item {
    for (const each of Array.isArray(item) ? item : [item]) {
      if (typeof each !== 'string' || this.has(each)) continue
      this.#keys.add(keyOf(each))
      this.#fresh?.push(keyOf(each))
    }
    checkCount(this.#keys.size)
    return item
  }

  /** Evaluates what a template prints, and then unmarks its texts: printed text cannot be used again. */
  *printing(work: Work<Item>): Work<Item> {
    const outer = this.#fresh
    const fresh: string[] = []
    this.#fresh = fresh
    const item = yield* work
    for (const key of fresh) this.#keys.delete(key)
    this.#fresh = outer
    return item
  }

  /** Called with each filter's result. */
  filtered(name: string, operand: Item, args: Item[], result: Item): void {
    if (name === 'format' && this.has(operand)) this.#checkOperand(name, args)
    if (MARKING.has(name) || (KEEPING.has(name) && this.has(operand))) this.add(result)
  }

  /** Takes a character or a method of marked text, and returns it. */
  partOf(key: Item, part: Item): Item {
    if (!(part instanceof Callable)) return this.add(part)
    const marks = this
    return new Callable(function* (args, kwargs) {
      if (ESCAPING.has(show(key))) marks.#checkOperand(show(key), [args, kwargs])
      return marks.add(yield* settle(part.call(args, kwargs)))
    })
  }

  /** Called with each operator's result, which it returns. */
  combined(node: Extract<Expression, { kind: 'binary' }>, left: Item, right: Item, result: Item): Item {
    const { operator } = node
    const isMarked = this.has(left, node.left) || (operator !== '%' && this.has(right, node.right))
    if (!isMarked || operator === '~') return result
    this.#checkOperand(operator, left, node.left)
    this.#checkOperand(operator, right, node.right)
    return this.add(result)
  }

  /** Refuses an operand that Salt would escape when an operator or a method combines it with marked text. */
  #checkOperand(operation: string, item: Item, node?: Expression): void {
    if (Array.isArray(item) || item instanceof Map)
      for (const each of item.values()) this.#checkOperand(operation, each)
    else if (typeof item === 'string' && SPECIAL.test(item) && !this.has(item, node))
      fail(`beside the result of json, yaml, safe or e, ${operation} escapes this text as HTML in Salt; join with ~`)
  }

  /** For the filter `e`, which leaves marked text alone, where the expression does not show the mark. */
  checkEscapable(item: Item, node: Expression): void {
    if (this.has(item, node) && SPECIAL.test(show(item)))
      fail(
        'this text may be the result of json, yaml, safe or e, which e leaves alone in Salt; use forceescape, or drop e',
      )
  }
}
