import { readFile } from 'node:fs/promises'
import { formatDuration } from '../../../base/duration.ts'
import { proxyFor } from '../../../net/http/proxy.ts'
import { request } from '../../../net/http/request.ts'
import type { TlsFiles } from '../options.ts'

const ANSWER_MAX_CHARS = 1024 * 1024

export interface Answer {
  status: number
  text: string
}

/** The files are read for each connection, so that a renewed certificate needs no restart. */
export async function readTls({ ca, cert, key }: TlsFiles): Promise<Partial<Record<keyof TlsFiles, Buffer>>> {
  const read = async (path: string | null) => (path === null ? undefined : readFile(path))
  return { ca: await read(ca), cert: await read(cert), key: await read(key) }
}

/** Posts JSON to one server, and follows no redirect. */
export class HttpPeer {
  readonly #tls: TlsFiles
  readonly #closed = new AbortController()

  constructor(tls: TlsFiles) {
    this.#tls = tls
  }

  async post(url: string, headers: Record<string, string>, body: string, timeoutMs: number): Promise<Answer> {
    const target = new URL(url)
    const tls = await readTls(this.#tls)
    this.#closed.signal.throwIfAborted()
    const post = new AbortController()
    const stop = () => post.abort()
    this.#closed.signal.addEventListener('abort', stop)
    const timer = setTimeout(() => post.abort(new Error(`no answer within ${formatDuration(timeoutMs)}`)), timeoutMs)
    try {
      const response = await request(target, {
        ...tls,
        method: 'POST',
        headers: { 'content-type': 'application/json', 'user-agent': 'muster', ...headers },
        body,
        signal: post.signal,
        proxy: proxyFor(target),
      })
      let text = ''
      for await (const chunk of response.setEncoding('utf8')) if (text.length < ANSWER_MAX_CHARS) text += chunk
      return { status: response.statusCode ?? 0, text }
    } catch (error) {
      throw post.signal.reason ?? error
    } finally {
      clearTimeout(timer)
      this.#closed.signal.removeEventListener('abort', stop)
    }
  }

  close(): void {
    this.#closed.abort()
  }
}
