import { readFile } from 'node:fs/promises'
import http from 'node:http'
import https from 'node:https'
import { formatDuration } from '../../../base/duration.ts'
import { codeOf } from '../../../base/errors.ts'
import type { TlsFiles } from '../../../protocol/returners.ts'

const ANSWER_MAX_CHARS = 1024 * 1024

export interface Answer {
  status: number
  text: string
}

/** Read for each connection, so that a renewed certificate needs no restart. */
export async function readTls({ ca, cert, key }: TlsFiles): Promise<Partial<Record<keyof TlsFiles, Buffer>>> {
  const read = async (path: string | null) => (path === null ? undefined : readFile(path))
  return { ca: await read(ca), cert: await read(cert), key: await read(key) }
}

/** Posts JSON to one server, and follows no redirect. `fetch` would not do, as it takes no certificates. */
export class HttpPeer {
  readonly #tls: TlsFiles
  readonly #closed = new AbortController()

  constructor(tls: TlsFiles) {
    this.#tls = tls
  }

  async post(url: string, headers: Record<string, string>, body: string, timeoutMs: number): Promise<Answer> {
    const target = new URL(url)
    const request = (target.protocol === 'https:' ? https : http).request(target, {
      ...(await readTls(this.#tls)),
      method: 'POST',
      headers: { 'content-type': 'application/json', 'user-agent': 'muster', ...headers },
      signal: this.#closed.signal,
    })
    const timer = setTimeout(
      () => request.destroy(new Error(`no answer within ${formatDuration(timeoutMs)}`)),
      timeoutMs,
    )
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) =>
        request.on('response', resolve).on('error', reject).end(body),
      )
      let text = ''
      for await (const chunk of response.setEncoding('utf8')) if (text.length < ANSWER_MAX_CHARS) text += chunk
      return { status: response.statusCode ?? 0, text }
    } catch (error) {
      // The server closed an idle connection just as it was taken up again.
      if (request.reusedSocket && codeOf(error) === 'ECONNRESET') return this.post(url, headers, body, timeoutMs)
      throw error
    } finally {
      clearTimeout(timer)
    }
  }

  close(): void {
    this.#closed.abort()
  }
}
