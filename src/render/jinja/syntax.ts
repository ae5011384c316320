// The tree of a parsed template. It is cached and shared, and never changed.
import type { Value } from '../../value/value.ts'
import type { Source } from '../context.ts'

export type Expression =
  | { kind: 'literal'; value: Value }
  | { kind: 'name'; name: string }
  | { kind: 'list' | 'tuple'; items: Expression[] }
  | { kind: 'dict'; pairs: [Expression, Expression][] }
  | { kind: 'attribute'; object: Expression; name: string }
  | { kind: 'index'; object: Expression; key: Expression }
  | { kind: 'slice'; object: Expression; bounds: Expression[] }
  | { kind: 'call'; callee: Expression; args: Argument[] }
  | { kind: 'filter' | 'test'; operand: Expression; applied: Applied }
  | { kind: 'unary'; operator: string; operand: Expression }
  | { kind: 'binary'; operator: string; left: Expression; right: Expression }
  | { kind: 'compare'; first: Expression; rest: [operator: string, Expression][] }
  | { kind: 'conditional'; condition: Expression; chosen: Expression; otherwise: Expression | null }

/** The name is a keyword, `*`, `**`, or null for a positional argument. */
export interface Argument {
  name: string | null
  value: Expression
}

/** A filter or a test, with its arguments. */
export interface Applied {
  name: string
  args: Argument[]
}

/** What can be assigned to: a name, a namespace's attribute, or several targets to unpack into. */
export type Target = string | { namespace: string; attribute: string } | Target[]

export interface MacroDefinition {
  name: string
  params: { name: string; fallback: Expression | null }[]
  body: Statement[]
  /** A macro takes extra arguments only if it mentions `varargs` or `kwargs`. */
  mentions: ReadonlySet<string>
}

export interface Block {
  name: string
  scoped: boolean
  required: boolean
  body: Statement[]
}

export type Instruction =
  | { kind: 'text'; text: string }
  | { kind: 'print' | 'do'; value: Expression }
  | { kind: 'if'; condition: Expression; body: Statement[]; otherwise: Statement[] }
  | {
      kind: 'for'
      target: Target
      items: Expression
      condition: Expression | null
      recursive: boolean
      body: Statement[]
      otherwise: Statement[]
    }
  | { kind: 'break' | 'continue' }
  | { kind: 'set'; target: Target; value: Expression }
  /** The filtered text of the body is assigned to the target, or printed if there is none. */
  | { kind: 'capture'; target: Target | null; filters: Applied[]; body: Statement[] }
  | { kind: 'with'; bindings: [Target, Expression][]; body: Statement[] }
  | { kind: 'group'; body: Statement[] }
  | { kind: 'macro'; macro: MacroDefinition }
  | { kind: 'call'; caller: MacroDefinition; callee: Expression; args: Argument[] }
  | { kind: 'include'; template: Expression; withContext: boolean; ignoreMissing: boolean }
  | { kind: 'import'; template: Expression; withContext: boolean; name: string; filters: Applied[] }
  | { kind: 'from'; template: Expression; withContext: boolean; names: [name: string, alias: string][] }
  | { kind: 'extends'; template: Expression }
  | { kind: 'block'; block: Block }

export type Statement = Instruction & { line: number }
export type StatementOf<Kind> = Statement & { kind: Kind }

export interface Template {
  source: Source
  body: Statement[]
  blocks: Block[]
}
