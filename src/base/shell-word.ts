/** One word as a POSIX shell reads it, quoted only if it must be. */
export const shellWord = quoter("'\\''")

/** The same to a shell, and byte for byte what Python's `shlex.quote` gives. */
export const pythonShellWord = quoter(`'"'"'`)

function quoter(apostrophe: string): (word: string) => string {
  return (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", apostrophe)}'`)
}
