/** One handler for each type of a union. */
export class Handlers<U extends { type: string }, Context> {
  readonly #handlers = new Map<string, (item: U, context: Context) => void>()

  on<T extends U['type']>(type: T, handler: (item: Extract<U, { type: T }>, context: Context) => void): void {
    const isOfType = (item: U): item is Extract<U, { type: T }> => item.type === type
    this.#handlers.set(type, (item, context) => isOfType(item) && handler(item, context))
  }

  /** False if the item's type has no handler. */
  handle(item: U, context: Context): boolean {
    const handler = this.#handlers.get(item.type)
    handler?.(item, context)
    return handler !== undefined
  }
}
