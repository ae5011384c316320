// How Salt reads one word of a command line when nothing declares its type.

import { MusterError } from '../base/errors.ts'
import type { NameTest } from '../value/name-test.ts'
import { isDict, type Value } from '../value/value.ts'
import { loadYaml } from './yaml-load.ts'

/** A word is YAML, except where that would lose some of what was typed. */
export function readWord(text: string, isName?: NameTest): Value {
  const bare = text.trim()
  if (text === 'None') return null
  if (bare === '' || /[\t\r\n]/.test(text) || (bare.includes('_') && /^[\d_]+$/.test(bare))) return text
  // YAML would swallow a document marker, an anchor or a block scalar's header.
  if (/^(?:---$|\.\.\.$|[&|>]|!(?!!))/.test(bare)) return text
  const value = yamlOrText(text, isName)
  if (isDict(value)) return text.startsWith('{') ? value : text
  if (Array.isArray(value)) return text.startsWith('[') ? value : text
  if (value instanceof Uint8Array) return text
  return text.includes('#') && (value === null || typeof value === 'string') ? text : value
}

function yamlOrText(text: string, isName?: NameTest): Value {
  try {
    return loadYaml(text, 'argument', isName)
  } catch (error) {
    if (error instanceof MusterError) return text
    throw error
  }
}

/** Splits KEY=VALUE. A word with `==`, or with a newline before its end, is no keyword. */
export function splitKeyword(word: string): [key: string, value: string] | null {
  const [, key, value] = /^([\p{L}_][\p{L}\p{N}_.-]*)=(?!=)([^\n]*)\n?$/u.exec(word) ?? []
  return key === undefined || value === undefined ? null : [key, value]
}
