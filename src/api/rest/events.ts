// /events reads the event log, and /hook writes to it.
import { HTTPException } from 'hono/http-exception'
import { MusterError } from '../../base/errors.ts'
import { globToRegExp } from '../../base/glob.ts'
import { limits } from '../../base/limits.ts'
import type { Backend } from '../../features/access/backend.ts'
import type { EventPage } from '../../features/events/event.ts'
import { encodeValue } from '../../value/codec.ts'
import { toDict } from '../../value/value.ts'
import { jsonOf, parsePayload, readText, respond } from '../bodies.ts'
import type { App, Exchange } from '../context.ts'
import { streamed } from '../streamed.ts'

/** Salt's clients read exactly two lines for an event, so only a client that gave `since` is sent cursors. */
async function* eventLines(pages: AsyncIterable<EventPage>, withCursors: boolean): AsyncIterable<string> {
  yield 'retry: 400\n'
  for await (const { events, gap } of pages) {
    const lines = events.map(({ tag, data, cursor }) => {
      // A line break in a minion's tag would let it write a whole event of its own choosing.
      const named = `tag: ${tag.replace(/[\r\n]/g, ' ')}\n`
      return `${withCursors ? `id: ${cursor}\n` : ''}${named}data: ${jsonOf({ tag, data })}\n\n`
    })
    if (gap && withCursors) yield `event: gap\ndata: ${jsonOf(gap)}\n\n`
    if (lines.length > 0) yield lines.join('')
  }
}

export function addEvents(app: App): void {
  app.get('/events', (c) => {
    const since = c.req.header('last-event-id') ?? c.req.query('since')
    const pattern = globToRegExp(c.req.query('tag') ?? '*')
    const query = {
      since: since && since !== 'now' ? since : null,
      follow: true,
      matches: (tag: string) => pattern.test(tag),
    }
    const pages = c.var.access.events(query, c.var.signal)
    return streamed(c, 'text/event-stream', ':\n', eventLines(pages, since !== undefined))
  })
}

/** Headers, capitalised as Salt's reactors expect. Without a login `Authorization` stays, for a reactor to check. */
function headersOf(c: Exchange, loggedIn: boolean): Map<string, string> {
  const secret = ['x-auth-token', 'cookie', ...(loggedIn ? ['authorization'] : [])]
  const headers = Object.entries(c.req.header()).filter(([name]) => !secret.includes(name))
  return new Map(headers.map(([name, value]) => [name.replace(/\b[a-z]/g, (first) => first.toUpperCase()), value]))
}

export function addHook(app: App, backend: Backend, loggedIn: boolean): void {
  app.post('/hook/*', async (c) => {
    const rights = loggedIn ? c.var.access.rights : null
    rights?.requireAny()
    const tag = `salt/netapi${c.req.path}`
    if (tag.length > limits.eventTagMaxChars)
      throw new MusterError('usage', `an event's tag may have at most ${limits.eventTagMaxChars} characters.`)
    const body = await readText(c)
    const data = toDict({ body, post: parsePayload(c, body), headers: headersOf(c, loggedIn), user: rights?.user })
    if (encodeValue(data).length > limits.eventMaxBytes) {
      const message = `the event, which holds the body both as text and as data, is over ${limits.eventMaxBytes / 1024} KiB.`
      throw new HTTPException(413, { message })
    }
    await backend.fire(tag, data)
    return respond(c, { success: true })
  })
}
