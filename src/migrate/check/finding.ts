/** `unsupported` fails under muster, `salt` would manage Salt itself, and `ignored` runs with no effect. */
export const FINDING_KINDS = ['unsupported', 'salt', 'ignored'] as const

export interface Remark {
  line: number
  kind: (typeof FINDING_KINDS)[number]
  message: string
}

export interface Finding extends Remark {
  file: string
}

export const unsupported = (line: number, message: string): Remark => ({ line, kind: 'unsupported', message })
