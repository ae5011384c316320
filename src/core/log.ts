type Fields = Record<string, string | number | boolean | null | undefined>

/** Structured logging. Arguments, output and tokens never go into a field or a message. */
export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: Fields, message: string) => void>
