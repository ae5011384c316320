import { mkdirSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'
import type { UserRequest } from '../../src/features/access/protocol.ts'
import type { Reply, Request } from '../../src/features/control.ts'
import { loadSettings } from '../../src/features/settings.ts'
import { type Agent, startAgent } from '../../src/node/agent.ts'
import { Testbed } from '../support/testbed.ts'

/** A master with the API and its minions, all in this process. */
export class ApiFleet {
  readonly bed = new Testbed()
  readonly configDir = path.join(this.bed.root, 'master')
  master!: Agent
  address = ''
  url = ''

  async start(config: Record<string, unknown>, ids: string[]) {
    this.address = await freeAddress()
    mkdirSync(this.configDir)
    const own = { id: 'master', roles: ['master'], listen: this.address, api: await freeAddress(), timeout: 120 }
    writeFileSync(path.join(this.configDir, 'muster.yaml'), JSON.stringify({ ...own, ...config }))
    await this.restart()
    const terms = { roles: ['minion' as const], site: null, id: null, ttlMs: null, uses: null, ephemeralMs: null }
    const [made] = await this.ask({ type: 'token-make', ...terms })
    await this.bed.minions(ids, [this.address], made?.type === 'token' ? made.token : null)
    await this.up(ids.length)
    return this
  }

  async restart() {
    await this.master?.stop()
    this.master = await startAgent(loadSettings(this.configDir).settings, SILENT)
    this.url = this.master.apiUrl ?? ''
  }

  up(count: number) {
    return until(`${count} minions to be up`, async () => {
      const [reply] = await this.ask({ type: 'status' })
      return reply?.type === 'status' && reply.status.minions?.up === count
    })
  }

  /** As the agent's owner. */
  async ask(request: Request) {
    const replies: Reply[] = []
    for await (const reply of this.master.control(request, new AbortController().signal)) replies.push(reply)
    return replies
  }

  async users(request: UserRequest) {
    return (await this.ask({ type: 'users', request, user: 'root' }))[0]
  }

  /** Adds a user who has only a token, and gives that. */
  async token(name: string, groups: string[] = []) {
    await this.users({ type: 'add', name, password: null, groups })
    const reply = await this.users({ type: 'token-make', name, eauth: 'auto', ttlMs: null })
    return reply?.type === 'token' ? reply.token : ''
  }

  /** With a body it is a POST, of a form or else of JSON. */
  async http(route: string, token: string | null, body?: unknown, more: Record<string, string> = {}) {
    const isForm = body instanceof URLSearchParams
    const headers = {
      // The master may be restarted under a connection that is kept.
      Connection: 'close',
      ...(token && { 'X-Auth-Token': token }),
      ...(body !== undefined && !isForm && { 'Content-Type': 'application/json' }),
      ...more,
    }
    const sent = isForm || typeof body === 'string' ? body : JSON.stringify(body)
    const response = await fetch(this.url + route, { method: body === undefined ? 'GET' : 'POST', headers, body: sent })
    const text = await response.text()
    const isJson = response.headers.get('content-type') === 'application/json'
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined }
  }

  /** Opens /events. `events` grows, and `ended` resolves when the stream does. */
  async listen(token: string, query = '') {
    const response = await fetch(`${this.url}/events${query}`, { headers: { 'X-Auth-Token': token } })
    let text = ''
    const read = async () => {
      for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) text += piece
    }
    const events = () => [...text.matchAll(/^data: (.*)\n\n/gm)].map(([, json = '']) => JSON.parse(json))
    const heard = (tag: string) => until(tag, () => events().find((event) => event.tag === tag))
    return { text: () => text, events, heard, ended: read().catch(() => {}) }
  }

  async destroy() {
    await this.bed.crowd.stop()
    await this.master.stop()
    await this.bed.destroy()
  }
}
