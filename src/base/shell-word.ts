import { quote } from 'shlex'

/** One word as a POSIX shell reads it, quoted only if it must be. */
export const shellWord = quoter("'\\''")

/** Quotes as `shellWord` does, but byte for byte as Python's `shlex.quote`. */
export const pythonShellWord = quoter(`'"'"'`)

/** Double quotes read better around a word that has single ones, wherever a shell would read them the same. */
export function legibleShellWord(word: string): string {
  return word.includes("'") && !/["$`\\!]/.test(word) ? `"${word}"` : quote(word)
}

function quoter(apostrophe: string): (word: string) => string {
  return (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", apostrophe)}'`)
}
