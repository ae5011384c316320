/** Answers each message from the benchmark. The worker ends when the benchmark does. */
export function obey<Orders>(answer: (orders: Orders) => Promise<unknown>): void {
  process.once('disconnect', () => process.exit(0))
  process.on('message', async ({ message }: { message: Orders }) => process.send?.((await answer(message)) ?? null))
}
