// What a caller supplies to render a file.
import { posix } from 'node:path'
import type { NameTest } from '../value/name-test.ts'
import type { Value } from '../value/value.ts'
import type { Placeholders } from './placeholders.ts'

export interface Source {
  /** Its path under the file root, such as `nginx/init.sls`. Errors name it. */
  file: string
  text: string
}

/** The execution functions that a template reaches as `salt['a.b'](...)` or `salt.a.b(...)`. */
export interface SaltFunctions {
  has(name: string): boolean
  /** Lists and dicts are passed, and used, as they are: a change by either side is seen by the other. */
  call(name: string, args: Value[], kwargs: Map<string, Value>): Promise<Value>
}

export interface RenderContext {
  isName?: NameTest
  /**
   * `grains`, `pillar`, `opts`, `saltenv` and the like. Every imported template sees them too, and may change them in
   * place, as under Salt. `jinja_env`, `jinja_sls_env` and `allow_undefined` are read from `opts`.
   */
  variables: ReadonlyMap<Value, Value>
  salt: SaltFunctions
  /** The text of an imported or included file, or null. The path is normalised, and never leaves the file root. */
  load(path: string): Promise<string | null>
  /** Further stages for a `#!` line, such as `gpg`. */
  renderers?: ReadonlyMap<string, (input: Value) => Promise<Value>>
  /** Replaces the values that the template prints, so that they cannot change the document's structure. */
  placeholders?: Placeholders
  signal?: AbortSignal
}

/** `sls`, `tpldir`, `slspath` and their kin, for the state `sls` that is in `file`. */
export function slsVariables(sls: string, file: string): Map<string, string> {
  const directory = posix.dirname(file)
  const path = directory === '.' ? '' : directory
  return new Map([
    ['sls', sls],
    ['tplpath', file],
    ['tplfile', file],
    ['tpldir', directory],
    ['tpldot', path.replaceAll('/', '.')],
    ['slspath', path],
    ['slsdotpath', path.replaceAll('/', '.')],
    ['slscolonpath', path.replaceAll('/', ':')],
    ['sls_path', path.replaceAll('/', '_')],
  ])
}
