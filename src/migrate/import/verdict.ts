/** A `refused` setting is written although the agent will not start with it, since leaving it out could do harm. */
export type Fate = 'kept' | 'wider' | 'unneeded' | 'unsupported' | 'refused'

/** What became of one of Salt's settings. It never holds the value, which may be a secret. */
export interface Verdict {
  key: string
  file: string
  line: number
  fate: Fate
  reason: string
}

export function verdictOn(
  { key, file, line }: Pick<Verdict, 'key' | 'file' | 'line'>,
  fate: Fate,
  reason: string,
): Verdict {
  return { key, file, line, fate, reason }
}
