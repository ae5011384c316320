/** `usage`: the caller's mistake. `unavailable`: the work could not be started. `failed`: it went wrong. */
export type ErrorKind = 'usage' | 'unavailable' | 'failed'

/** An error for an operator to read: what happened, to what, and what to do next. It is shown without a stack. */
export class MusterError extends Error {
  override readonly name = 'MusterError'
  readonly kind: ErrorKind

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions) {
    super(message, options)
    this.kind = kind
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** The system's code for an error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined
}

/** For `catch`: turns the error for a missing path into null, and rethrows any other. */
export function nullIfMissing(error: unknown): null {
  if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return null
  throw error
}
