import { MusterError, messageOf } from '../../base/errors.ts'
import { anything, flag, keywords, rest, text } from '../../functions/params.ts'
import { agentParts, declare, type FunctionContext } from '../../modules/context.ts'
import { askFor } from '../../protocol/control/rpc.ts'
import type { MineEntry } from '../../protocol/statements.ts'
import { encodeValue } from '../../value/codec.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import type { MineFunction } from './definitions.ts'
import { OwnMine } from './minion.ts'
import { MineReply } from './protocol.ts'
import type { MinePublisher } from './publisher.ts'
import { mineAnswer, mineQuestion, searchParams } from './search.ts'

function publisherOf(context: FunctionContext): Promise<MinePublisher> {
  const own = agentParts(context).find(OwnMine)
  if (!own) throw new MusterError('unavailable', 'only a minion has a part in the mine. Start the agent with --minion.')
  return own.publisher()
}

async function computeEntry(
  { name, allow, fun, args, kwargs }: MineFunction,
  context: FunctionContext,
): Promise<MineEntry> {
  return { name, allow, value: encodeValue(await context.call(fun, args, kwargs)) }
}

/** On a fault, the last good pillar still counts, so that the config's own functions run all the same. */
async function refreshPillar(context: FunctionContext): Promise<void> {
  await agentParts(context)
    .refreshPillar(context.signal)
    .catch((error) => context.fail(`the pillar's mine_functions cannot be read: ${messageOf(error)}`))
}

export const get = declare({
  name: 'mine.get',
  help: 'Return what the minions that match have in the mine under a name, by id. Several names nest by name first.',
  params: { ...searchParams, exclude_minion: flag().default(false) },
  async run(args, context) {
    const parts = []
    for await (const { found } of askFor(context, mineQuestion(args), MineReply)) parts.push(found)
    context.signal.throwIfAborted()
    return mineAnswer(
      args,
      parts.flat().filter(([id]) => !args.exclude_minion || id !== context.settings.id),
    )
  },
})

export const send = declare({
  name: 'mine.send',
  help: 'Call a function, and put its return in the mine. With mine_function, the name is an alias.',
  params: {
    name: text(),
    args: rest(anything()),
    mine_function: text().optional(),
    allow_tgt: anything().optional(),
    allow_tgt_type: text().optional(),
    kwargs: keywords(),
  },
  async run({ name, args, kwargs, ...options }, context) {
    const mine = await publisherOf(context)
    const definition: Dict = new Map(Object.entries(options).map(([key, value]) => [key, value ?? null]))
    await mine.change([await computeEntry({ ...mine.read(name, definition), args, kwargs }, context)])
    return true
  },
})

export const update = declare({
  name: 'mine.update',
  help: 'Run the mine_functions of the config and the pillar, or those given. With clear, drop every other entry.',
  params: { clear: flag().default(false), mine_functions: anything().optional(), refresh_pillar: flag().default(true) },
  async run({ clear, mine_functions: given, refresh_pillar }, context) {
    const mine = await publisherOf(context)
    if (refresh_pillar && !isTruthy(given)) await refreshPillar(context)
    const definitions = mine.definitions(isTruthy(given) ? given : undefined)
    if (definitions.size === 0 && !clear) return null
    const entries: MineEntry[] = []
    const faults: string[] = []
    for (const [name, definition] of definitions) {
      try {
        entries.push(await computeEntry(mine.read(str(name), definition), context))
      } catch (error) {
        context.signal.throwIfAborted()
        faults.push(`${str(name)}: ${messageOf(error).split('\n', 1)[0]}`)
      }
    }
    // An entry whose function failed keeps its last value.
    await mine.change(entries, (name) => !clear || definitions.has(name))
    if (faults.length > 0) context.fail(faults.join(' '))
    return faults.length === 0
  },
})

export const remove = declare({
  name: 'mine.delete',
  help: "Take one of this minion's entries out of the mine.",
  params: { fun: text() },
  async run({ fun }, context) {
    await (await publisherOf(context)).change([], (name) => name !== fun)
    return true
  },
})

export const flush = declare({
  name: 'mine.flush',
  help: "Take all of this minion's entries out of the mine.",
  params: {},
  async run(_, context) {
    await (await publisherOf(context)).change([], () => false)
    return true
  },
})

export const valid = declare({
  name: 'mine.valid',
  help: 'Return those mine_functions that can be called.',
  params: {},
  async run(_, context) {
    const mine = await publisherOf(context)
    await refreshPillar(context)
    const sound = new Map<Value, Value>()
    for (const [name, definition] of mine.definitions()) {
      try {
        const { fun, args, kwargs } = mine.read(str(name), definition)
        await context.functions.find(fun)
        const isAlias = [definition].flat().some((part) => isDict(part) && part.has('mine_function'))
        sound.set(
          name,
          isAlias ? new Map([[fun, [...args, ...[...kwargs].map((pair) => new Map([pair]))]]]) : definition,
        )
      } catch {
        // A bad definition is left out. `mine.update` reports what is wrong with it.
      }
    }
    return mine.definitions().size > 0 ? sound : null
  },
})
