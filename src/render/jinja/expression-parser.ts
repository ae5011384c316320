import type { Value } from '../../value/value.ts'
import type { Applied, Argument, Expression } from './syntax.ts'
import type { TokenStream } from './token-stream.ts'

const CONSTANTS = new Map<string, Value>([
  ['true', true],
  ['True', true],
  ['false', false],
  ['False', false],
  ['none', null],
  ['None', null],
])
const COMPARISONS = ['==', '!=', '<', '<=', '>', '>=', 'in']
/** Loosest first. Unlike Python's, Jinja's `**` groups from the left. */
const ARITHMETIC = [['+', '-'], ['~'], ['*', '/', '//', '%'], ['**']]
const NONE: Expression = { kind: 'literal', value: null }

export class ExpressionParser {
  /** Every variable read so far, in order. */
  readonly mentioned: string[] = []
  readonly #tokens: TokenStream

  constructor(tokens: TokenStream) {
    this.#tokens = tokens
  }

  /** One expression, or several with commas and no parentheses. A `for` tag has its own use for `if`. */
  tuple(allowIf = true): Expression {
    const item = () => (allowIf ? this.expression() : this.#or())
    const first = item()
    if (!this.#tokens.at(',')) return first
    const items = [first]
    while (this.#tokens.take(',') && !this.#tokens.atEnd() && !this.#tokens.at(')')) items.push(item())
    return { kind: 'tuple', items }
  }

  expression(): Expression {
    return this.#tokens.nested(() => {
      let chosen = this.#or()
      while (this.#tokens.take('if')) {
        const condition = this.#or()
        chosen = {
          kind: 'conditional',
          condition,
          chosen,
          otherwise: this.#tokens.take('else') ? this.expression() : null,
        }
      }
      return chosen
    })
  }

  filter(): Applied {
    return { name: this.#dottedName(), args: this.#tokens.take('(') ? this.#arguments() : [] }
  }

  #or(): Expression {
    return this.#chain(['or'], () => this.#chain(['and'], () => this.#not()))
  }

  #chain(operators: readonly string[], operand: () => Expression): Expression {
    let left = operand()
    for (let operator = this.#tokens.takeOneOf(operators); operator; operator = this.#tokens.takeOneOf(operators))
      left = { kind: 'binary', operator, left, right: operand() }
    return left
  }

  #not(): Expression {
    if (this.#tokens.take('not')) return negate(this.#tokens.nested(() => this.#not()))
    const first = this.#arithmetic(0)
    const rest: [string, Expression][] = []
    for (;;) {
      const operator = this.#tokens.take('not', 'in') ? 'not in' : this.#tokens.takeOneOf(COMPARISONS)
      if (!operator) return rest.length === 0 ? first : { kind: 'compare', first, rest }
      rest.push([operator, this.#arithmetic(0)])
    }
  }

  #arithmetic(level: number): Expression {
    const operators = ARITHMETIC[level]
    return operators ? this.#chain(operators, () => this.#arithmetic(level + 1)) : this.#filtered()
  }

  #filtered(): Expression {
    let operand = this.#unary()
    for (;;) {
      if (this.#tokens.take('|')) operand = { kind: 'filter', operand, applied: this.filter() }
      else if (this.#tokens.take('is', 'not')) operand = negate(this.#test(operand))
      else if (this.#tokens.take('is')) operand = this.#test(operand)
      else if (this.#tokens.take('(')) operand = { kind: 'call', callee: operand, args: this.#arguments() }
      else return operand
    }
  }

  /** A test's one argument needs no parentheses. */
  #test(operand: Expression): Expression {
    const applied: Applied = { name: this.#dottedName(), args: [] }
    const { type, text } = this.#tokens.peek()
    const isWord = type === 'name' && !['else', 'or', 'and', 'if', 'is', 'recursive'].includes(text)
    if (this.#tokens.take('(')) applied.args = this.#arguments()
    else if (isWord || type === 'literal' || this.#tokens.at('[') || this.#tokens.at('{'))
      applied.args = [{ name: null, value: this.#postfix(this.#primary()) }]
    return { kind: 'test', operand, applied }
  }

  #dottedName(): string {
    let name = this.#tokens.name()
    while (this.#tokens.take('.')) name += `.${this.#tokens.name()}`
    return name
  }

  #unary(): Expression {
    const operator = this.#tokens.takeOneOf(['-', '+'])
    if (!operator) return this.#postfix(this.#primary())
    return { kind: 'unary', operator, operand: this.#tokens.nested(() => this.#unary()) }
  }

  #postfix(start: Expression): Expression {
    let object = start
    for (;;) {
      if (this.#tokens.take('(')) object = { kind: 'call', callee: object, args: this.#arguments() }
      else if (this.#tokens.take('[')) object = this.#subscript(object)
      else if (!this.#tokens.take('.')) return object
      else if (typeof this.#tokens.peek().value === 'bigint') object = { kind: 'index', object, key: this.#primary() }
      else object = { kind: 'attribute', object, name: this.#tokens.name() }
    }
  }

  #subscript(object: Expression): Expression {
    const bounds = [this.#tokens.at(':') ? NONE : this.tuple()]
    while (bounds.length < 3 && this.#tokens.take(':'))
      bounds.push(this.#tokens.at(':') || this.#tokens.at(']') ? NONE : this.expression())
    this.#tokens.expect(']')
    return bounds.length > 1 ? { kind: 'slice', object, bounds } : { kind: 'index', object, key: bounds[0] ?? NONE }
  }

  #arguments(): Argument[] {
    return this.#tokens.separated(')', () => {
      let name = this.#tokens.takeOneOf(['*', '**']) ?? null
      if (name === null && this.#tokens.peek().type === 'name' && this.#tokens.at(this.#tokens.peek().text, '=')) {
        name = this.#tokens.name()
        this.#tokens.expect('=')
      }
      return { name, value: this.expression() }
    })
  }

  #primary(): Expression {
    const tokens = this.#tokens
    if (tokens.peek().type === 'name') return this.#name(tokens.name())
    if (tokens.peek().type === 'literal') return this.#literal()
    if (tokens.take('[')) return { kind: 'list', items: tokens.separated(']', () => this.expression()) }
    if (tokens.take('{')) return { kind: 'dict', pairs: tokens.separated('}', () => this.#pair()) }
    if (tokens.take('(', ')')) return { kind: 'tuple', items: [] }
    if (!tokens.take('(')) tokens.unexpected('an expression')
    const inner = this.tuple()
    tokens.expect(')')
    return inner
  }

  #name(name: string): Expression {
    const value = CONSTANTS.get(name)
    if (value !== undefined) return { kind: 'literal', value }
    this.mentioned.push(name)
    return { kind: 'name', name }
  }

  /** Strings side by side are one string. */
  #literal(): Expression {
    let { value } = this.#tokens.next()
    while (typeof value === 'string' && typeof this.#tokens.peek().value === 'string')
      value += this.#tokens.next().value
    return { kind: 'literal', value }
  }

  #pair(): [Expression, Expression] {
    const key = this.expression()
    this.#tokens.expect(':')
    return [key, this.expression()]
  }
}

function negate(operand: Expression): Expression {
  return { kind: 'unary', operator: 'not', operand }
}
