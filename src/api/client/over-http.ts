// The typed client's transport to a master's API.

import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { text } from 'node:stream/consumers'
import { MusterError, messageOf } from '../../base/errors.ts'
import { request } from '../../net/http/request.ts'
import { dumpJson } from '../../value/json.ts'
import { toValue } from '../../value/value.ts'
import type { Failure } from '../failures.ts'
import { ANSWER_KEY_HEADER } from '../rest/answer-key.ts'
import type { Transport } from './client.ts'
import type { ApiOptions, JobRequest, RetryOptions, TargetOutcome } from './interface.ts'

/** The master writes to a stream every 20 s, and answers all else at once. */
const SILENCE_MAX_MS = 90_000

interface HttpRequest {
  /** With a body, the request is a POST. */
  body?: unknown
  token?: string
  signal?: AbortSignal
}

class SessionEnded extends MusterError {}

function errorOf({ code, error }: Pick<Failure, 'code' | 'error'>): MusterError {
  if (code === 'login') return new SessionEnded('unavailable', error)
  return new MusterError(code === 'usage' || code === 'failed' ? code : 'unavailable', error)
}

async function* linesOf(response: IncomingMessage): AsyncIterable<string> {
  let begun = ''
  for await (const piece of response.setEncoding('utf8')) {
    const [more = '', ...others]: string[] = piece.split('\n')
    const lines = [begun + more, ...others]
    begun = lines.pop() ?? ''
    yield* lines.filter(Boolean)
  }
}

export class OverHttp implements Transport {
  readonly #options: ApiOptions
  readonly #answerKey = randomBytes(32).toString('hex')
  #session: Promise<string> | undefined

  constructor(options: ApiOptions) {
    if (!/^https?:\/\//.test(options.url) || !URL.canParse(options.url))
      throw new MusterError(
        'usage',
        `'${options.url}' is not the API's address. Give one such as https://master1:8000.`,
      )
    this.#options = options
  }

  async submit(request: JobRequest): Promise<{ jid: string; minions: string[] } | null> {
    const [started] = JSON.parse(await text(await this.#ask('minions', { body: [request] }))).return
    return started.jid ? started : null
  }

  async *changes<Return>(jid: string, signal: AbortSignal | undefined): AsyncIterable<TargetOutcome<Return>> {
    try {
      for await (const line of linesOf(await this.#ask(`jobs/${jid}/outcomes`, { signal }))) {
        const item = JSON.parse(line)
        if ('error' in item) throw errorOf(item)
        yield item
      }
    } catch (error) {
      signal?.throwIfAborted()
      if (error instanceof MusterError) throw error
      throw new MusterError('unavailable', `lost touch with the master (${messageOf(error)}). Job ${jid} goes on.`)
    }
  }

  async steer(jid: string, action: string): Promise<void> {
    await text(await this.#ask(`jobs/${jid}/${action}`, { body: {} }))
  }

  async retry(jid: string, options: RetryOptions): Promise<{ jid: string; minions: string[] }> {
    return JSON.parse(await text(await this.#ask(`jobs/${jid}/retry`, { body: options }))).return[0]
  }

  async close(): Promise<void> {
    const session = this.#session
    this.#session = undefined
    try {
      if (session) await text(await this.#send('logout', { body: {}, token: await session }))
    } catch (error) {
      if (!(error instanceof SessionEnded)) throw error
    }
  }

  /** A request that is refused for want of a session has done nothing, so it is safe to send again. */
  async #ask(path: string, exchange: HttpRequest): Promise<IncomingMessage> {
    const options = this.#options
    if ('token' in options) return this.#send(path, { ...exchange, token: options.token })
    const { username, password, eauth } = options
    for (let fresh = !this.#session; ; fresh = true) {
      this.#session ??= this.#logIn({ username, password, eauth })
      const session = this.#session
      const token = await session
      try {
        return await this.#send(path, { ...exchange, token })
      } catch (error) {
        if (fresh || !(error instanceof SessionEnded)) throw error
        if (this.#session === session) this.#session = undefined
      }
    }
  }

  async #logIn(body: unknown): Promise<string> {
    try {
      return JSON.parse(await text(await this.#send('login', { body }))).return[0].token
    } catch (error) {
      this.#session = undefined
      throw error
    }
  }

  async #send(path: string, { body, token, signal }: HttpRequest): Promise<IncomingMessage> {
    const { url: base, ca } = this.#options
    const url = new URL(path, base.replace(/\/?$/, '/'))
    const headers = {
      'Content-Type': 'application/json',
      [ANSWER_KEY_HEADER]: this.#answerKey,
      ...(token && { 'X-Auth-Token': token }),
    }
    const content = body === undefined ? {} : { method: 'POST', body: dumpJson(toValue(body)) }
    const patience = { timeout: SILENCE_MAX_MS, silenceMaxMs: SILENCE_MAX_MS }
    const sent = request(url, { ...content, ...patience, headers, signal, ca, ownConnection: true })
    const response = await sent.catch((error) => {
      throw new MusterError('unavailable', `no answer from ${base}: ${messageOf(error)}`)
    })
    const { statusCode = 0 } = response
    if (statusCode < 300) return response
    const answer = await text(response)
    if (response.headers['content-type'] === 'application/json' && answer.includes('"error"'))
      throw errorOf(JSON.parse(answer))
    throw new MusterError('unavailable', `${base} answered with status ${statusCode}, and not as muster's API does.`)
  }
}
