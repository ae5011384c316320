import { createHash, randomBytes, randomInt } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'
import { MusterError } from '../base/errors.ts'
import { SALT_VERSION, VERSION } from '../base/version.ts'
import { anything, integer, keywords, listOf, oneOf, rest, seconds, text } from '../functions/params.ts'
import { repr } from '../value/python-text.ts'
import { declare } from './context.ts'

const constant = (name: string, help: string, value: boolean | string) =>
  declare({ name, help, params: {}, readOnly: true, run: () => value })

export const ping = constant('test.ping', 'Return True, to show that the minion answers.', true)
export const true_ = constant('test.true', 'Return True.', true)
export const false_ = constant('test.false', 'Return False.', false)
export const version = constant('test.version', 'Return the Salt version that this agent follows.', SALT_VERSION)

const versions = { muster: VERSION, Salt: SALT_VERSION, 'Node.js': process.versions.node }

export const versionsInformation = declare({
  name: 'test.versions_information',
  help: 'Return the versions of muster and of what it runs on.',
  params: {},
  readOnly: true,
  run: () => versions,
})

export const versionsReport = constant(
  'test.versions_report',
  'Return the versions of muster and of what it runs on, as text.',
  Object.entries(versions)
    .map((entry) => entry.join(': '))
    .join('\n'),
)

export const echo = declare({
  name: 'test.echo',
  help: 'Return the argument.',
  params: { text: anything() },
  readOnly: true,
  run: ({ text }) => text,
})

export const outputter = declare({
  name: 'test.outputter',
  help: 'Return the argument, to try an outputter on it.',
  params: { data: anything() },
  readOnly: true,
  run: ({ data }) => data,
})

export const arg = declare({
  name: 'test.arg',
  help: 'Return the arguments, as the minion read them.',
  params: { args: rest(anything()), kwargs: keywords() },
  readOnly: true,
  run: ({ args, kwargs }) => ({ args, kwargs }),
})

export const argClean = declare({ ...arg, name: 'test.arg_clean', help: 'The same as test.arg.' })

export const argRepr = declare({
  ...arg,
  name: 'test.arg_repr',
  help: 'Return the arguments as Python would print them.',
  run: ({ args, kwargs }) => ({
    args: `(${args.map(repr).join(', ')}${args.length === 1 ? ',' : ''})`,
    kwargs: repr(kwargs),
  }),
})

export const kwarg = declare({
  name: 'test.kwarg',
  help: 'Return the keyword arguments.',
  params: { kwargs: keywords() },
  readOnly: true,
  run: ({ kwargs }) => kwargs,
})

export const sleep = declare({
  name: 'test.sleep',
  help: 'Wait, then return True.',
  params: { length: seconds() },
  run: ({ length }, { signal }) => setTimeout(length * 1000, true, { signal }),
})

export const randSleep = declare({
  name: 'test.rand_sleep',
  help: 'Wait for a random time up to max, then return True.',
  params: { max: seconds().default(60) },
  run: ({ max }, { signal }) => setTimeout(randomInt(Math.round(max * 1000) + 1), true, { signal }),
})

export const randomHash = declare({
  name: 'test.random_hash',
  help: 'Return the hash of a random number.',
  params: { size: integer().optional(), hash_type: oneOf('md5', 'sha1', 'sha256', 'sha512').default('sha256') },
  run: ({ hash_type }) => createHash(hash_type).update(randomBytes(32)).digest('hex'),
})

export const retcode = declare({
  name: 'test.retcode',
  help: 'Return True, with this retcode.',
  params: { code: integer().default(42) },
  readOnly: true,
  run({ code }, { fail }) {
    if (code !== 0) fail(`it set the retcode ${code}`, code)
    return true
  },
})

export const exception = declare({
  name: 'test.exception',
  help: 'Fail with this message.',
  params: { message: text().default('Test Exception') },
  readOnly: true,
  run({ message }) {
    throw new MusterError('failed', message)
  },
})

export const crossTest = declare({
  name: 'test.cross_test',
  help: 'Call another function, as one function calls another.',
  params: { func: text(), args: listOf(anything()).default([]) },
  run: ({ func, args }, { call }) => call(func, args),
})
