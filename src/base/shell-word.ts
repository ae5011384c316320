import { quote } from 'shlex'

/** One word as a POSIX shell reads it, quoted only if it must be. */
export const shellWord = quoter("'\\''")

/** The same to a shell, and byte for byte what Python's `shlex.quote` gives. */
export const pythonShellWord = quoter(`'"'"'`)

/** Double quotes read better around a word that has single ones, wherever a shell would read them the same. */
export function legibleShellWord(word: string): string {
  return word.includes("'") && !/["$`\\!]/.test(word) ? `"${word}"` : quote(word)
}

function quoter(apostrophe: string): (word: string) => string {
  return (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", apostrophe)}'`)
}
