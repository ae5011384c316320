import { closest, distance } from 'fastest-levenshtein'

/** A sentence that names the nearest choice, with a space before it, or nothing if none is near. */
export function suggest(word: string, choices: string[]): string {
  const nearest = closest(word, choices)
  return word.length > 3 && distance(word, nearest) <= 2 ? ` Did you mean ${nearest}?` : ''
}
