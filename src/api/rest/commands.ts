// The routes that run things: /, /run, /minions and /keys.

import { MusterError } from '../../base/errors.ts'
import type { Log } from '../../base/log.ts'
import type { Access } from '../../features/access/access.ts'
import type { Logins } from '../../features/access/logins/logins.ts'
import { text } from '../../functions/params.ts'
import { type Dict, type Plain, toDict } from '../../value/value.ts'
import { readBody, respond } from '../bodies.ts'
import { type App, addressOf, type Exchange } from '../context.ts'
import { failureOf } from '../failures.ts'
import { secretOf, sessionOf } from '../gate.ts'
import { ANSWER_KEY_HEADER } from './answer-key.ts'
import { type Answer, CLIENTS, prepare } from './calls.ts'
import { field, readLowstates, readMasterCall } from './lowstate.ts'
import { readCredentials } from './session.ts'

/** `jids` and `outcomes` have one item for each call. Salt's clients ignore them. */
function bodyOf(answers: Answer[]): Record<string, Plain> {
  const added = { jids: answers.map(({ jid }) => jid), outcomes: answers.map(({ outcomes }) => outcomes) }
  return { return: answers.flatMap(({ items }) => items), ...(added.outcomes.some(Boolean) && added) }
}

/** Runs a body's calls in turn. If one fails, the error still tells what those before it did. */
async function inTurn(
  c: Exchange,
  log: Log,
  steps: (() => Promise<Answer>)[],
  finish = (answers: Answer[]): Response => respond(c, bodyOf(answers)),
): Promise<Response> {
  const answers: Answer[] = []
  try {
    for (const step of steps) {
      c.var.signal.throwIfAborted()
      answers.push(await step())
    }
  } catch (error) {
    if (answers.length === 0) throw error
    const failure = failureOf(error, c, log)
    return respond(c, { ...failure, ...bodyOf(answers) }, failure.status)
  }
  return finish(answers)
}

function stepsOf(c: Exchange, lows: Dict[], client?: string): (() => Promise<Answer>)[] {
  return lows
    .map((low) => prepare(low, client))
    .map((run) => () => run(c.var.access, c.var.signal, c.req.header(ANSWER_KEY_HEADER)))
}

/** /run needs no session, since each call carries its own credentials. */
export function addRun(app: App, logins: Logins, sections: string[], log: Log): void {
  async function accessFor(c: Exchange, low: Dict): Promise<Access> {
    const secret = field(low, 'token', text()) ?? (low.has('username') ? undefined : secretOf(c))
    if (secret !== undefined) return sessionOf(c, logins, secret).access
    return (await logins.check(readCredentials(low, sections), addressOf(c), c.var.signal)).access
  }

  app.post('/run', async (c) => {
    const steps: (() => Promise<Answer>)[] = []
    for (const low of readLowstates(await readBody(c))) {
      const access = await accessFor(c, low)
      const run = prepare(low)
      steps.push(() => run(access, c.var.signal, c.req.header(ANSWER_KEY_HEADER)))
    }
    return inTurn(c, log, steps)
  })
}

export function addCommands(app: App, log: Log): void {
  app.get('/', (c) => respond(c, { return: 'Welcome', clients: CLIENTS }))

  app.post('/', async (c) => inTurn(c, log, stepsOf(c, readLowstates(await readBody(c)))))

  app.post('/minions', async (c) =>
    inTurn(c, log, stepsOf(c, readLowstates(await readBody(c)), 'local_async'), (answers) => {
      const jobs = answers.flatMap(({ jid }) => (jid ? { href: `/jobs/${jid}` } : []))
      return respond(c, { ...bodyOf(answers), _links: { jobs } }, 202)
    }),
  )

  app.get('/minions/:id?', (c) =>
    inTurn(c, log, stepsOf(c, [toDict({ tgt: c.req.param('id') ?? '*', fun: 'grains.items' })], 'local')),
  )

  app.get('/keys/:id?', async (c) => {
    const match = c.req.param('id')
    const call = readMasterCall(toDict({ fun: match ? 'key.finger' : 'key.list_all', match }))
    const { value, error } = await (await c.var.access.start('wheel', call, c.var.signal)).result
    if (error !== undefined) throw error
    return respond(c, { return: value })
  })

  app.post('/keys', () => {
    throw new MusterError('usage', 'an agent makes its own key. Enrol it with a token: muster key token --id ID')
  })
}
