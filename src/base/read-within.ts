/** All the bytes, or null as soon as there are more than `maxBytes`. */
export async function readWithin(chunks: AsyncIterable<Uint8Array>, maxBytes: number): Promise<Buffer | null> {
  const kept: Uint8Array[] = []
  let bytes = 0
  for await (const chunk of chunks) {
    bytes += chunk.length
    if (bytes > maxBytes) return null
    kept.push(chunk)
  }
  return Buffer.concat(kept)
}
