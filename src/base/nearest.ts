import { closest, distance } from 'fastest-levenshtein'

/** The choice that `word` may be a misspelling of, if one is within so many edits. */
export function nearest(word: string, choices: readonly string[], maxEdits = 2): string | undefined {
  const choice = choices.length > 0 ? closest(word, choices) : undefined
  return choice !== undefined && distance(word, choice) <= maxEdits ? choice : undefined
}

/** " Did you mean X?", or nothing. A word of three letters or fewer is near too many choices to suggest one. */
export function didYouMean(word: string, choices: readonly string[]): string {
  const choice = word.length > 3 && nearest(word, choices)
  return choice ? ` Did you mean ${choice}?` : ''
}
