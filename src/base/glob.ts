// Shell-style patterns with the rules of Python's fnmatch: `*`, `?`, `[abc]` and `[!abc]`, and no escapes or braces.

/** The first member of a set may be `]`. A `[` that is never closed is an ordinary character. */
const TOKEN = /\*+|\[(?:!.|[^!])[^\]]*\]|./gsu

/** Matches the whole text, case-sensitively. `*` also matches `/` and newlines. Every pattern is valid. */
export function globToRegExp(pattern: string): RegExp {
  const pieces = ['']
  // No set starts after the last `]`, and looking for one from each `[` there would take quadratic time.
  const setsEnd = pattern.lastIndexOf(']') + 1
  for (const token of [
    ...(pattern.slice(0, setsEnd).match(TOKEN) ?? []),
    ...(pattern.slice(setsEnd).match(/\*+|./gsu) ?? []),
  ]) {
    if (token.startsWith('*')) pieces.push('')
    else
      pieces[pieces.length - 1] += token === '?' ? '.' : /^\[./s.test(token) ? set(token.slice(1, -1)) : literal(token)
  }
  const first = pieces.shift()
  const last = pieces.length > 0 ? `.*${pieces.pop()}` : ''
  // A piece between two stars may take its earliest match. The lookahead keeps the engine from backtracking into it.
  const middle = pieces.map((piece, index) => `(?=(.*?${piece}))\\${index + 1}`).join('')
  return new RegExp(`^${first}${middle}${last}$`, 'su')
}

/** For the entries of one directory. As in a shell, a wildcard does not match a first dot. */
export function fileNameTest(pattern: string): (name: string) => boolean {
  const glob = globToRegExp(pattern)
  return (name) => glob.test(name) && name.startsWith('.') === pattern.startsWith('.')
}

export function hasWildcard(pattern: string): boolean {
  return /[*?[]/.test(pattern)
}

/** One character, as it must be written in a Unicode regular expression, in or out of a set. */
export function literal(char: string): string {
  return /^[a-z_]$/i.test(char) ? char : `\\u{${char.codePointAt(0)?.toString(16)}}`
}

function set(body: string): string {
  const negated = body.startsWith('!')
  const members = [...body.slice(negated ? 1 : 0).matchAll(/(.)(?:-(.))?/gsu)].map(([, low = '', high]) => {
    if (high === undefined) return literal(low)
    return Number(low.codePointAt(0)) > Number(high.codePointAt(0)) ? '' : `${literal(low)}-${literal(high)}`
  })
  return `[${negated ? '^' : ''}${members.join('')}]`
}
