import { resolve } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { text, withHelp } from '../../../functions/params.ts'
import { joinLines } from '../../../modules/file/line-ends.ts'
import { str } from '../../../value/python-text.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { blocked, change, type Plan, unchanged } from '../../plan.ts'
import { userNamed } from '../accounts/by-name.ts'
import { locate, oneOrMore } from '../file/source.ts'
import { lineDifference } from '../line-difference.ts'
import { readLines, withEntry } from '../text-file.ts'
import { readKeyFile, writeKeyFile } from './key-file.ts'

const params = {
  name: text(),
  user: text(),
  enc: withHelp(text().default('ssh-rsa'), "The key's type, unless name is a whole line."),
  comment: text().default(''),
  options: withHelp(oneOrMore().default([]), 'Such as no-pty or from="10.0.0.1".'),
  source: text().default(''),
  config: withHelp(
    text().default('.ssh/authorized_keys'),
    "The file, from the user's home. %u is the user, and %h the home.",
  ),
  fingerprint_hash_type: text().optional(),
}

type KeyArguments = Arguments<typeof params>

const KEY_LINE = /^(?!#)(?:(.*?)\s+)??((?:sk-)?(?:ssh|ecdsa)-[\w@.-]+)\s+(\S+)(?:\s+(.*))?$/
const BASE64 = /^[A-Za-z0-9+/=]+$/

const SHORT_TYPES = new Map([
  ['rsa', 'ssh-rsa'],
  ['dsa', 'ssh-dss'],
  ['dss', 'ssh-dss'],
  ['ecdsa', 'ecdsa-sha2-nistp521'],
  ['ed25519', 'ssh-ed25519'],
])

function parseKey(line: string) {
  const [, options = '', type, key, comment = ''] = KEY_LINE.exec(line.trim()) ?? []
  return type && key ? { options, type, key, comment } : null
}

type PublicKey = NonNullable<ReturnType<typeof parseKey>>

const formatKey = ({ options, type, key, comment }: PublicKey) =>
  [options, type, key, comment].filter(Boolean).join(' ')

async function keysOf(args: KeyArguments, context: StateContext): Promise<PublicKey[]> {
  const path = args.source && (await locate(args.source, context))
  if (path === null) throw new MusterError('failed', `There is no ${args.source}.`)
  const own = parseKey(args.name) ?? parseKey(`${SHORT_TYPES.get(args.enc) ?? args.enc} ${args.name.trim()}`)
  const keys = (path ? (await readLines(path)).map(parseKey) : [own]).filter((key) => key !== null)
  if (keys.length === 0) throw new MusterError('usage', `${args.source || 'The name'} holds no public key.`)
  const options = args.options.map(str).join()
  if (/[\r\n]/.test(options + args.comment))
    throw new MusterError('usage', 'options and comment must each be one line.')
  return keys.map((key) => ({ ...key, options: options || key.options, comment: key.comment || args.comment }))
}

async function planKeys(args: KeyArguments, isWanted: boolean, context: StateContext): Promise<Plan> {
  const user = await userNamed(args.user, context)
  if (!user) return (isWanted ? blocked : unchanged)(`User ${args.user} does not exist on this host`)
  const file = resolve(
    user.home,
    args.config.replace(/%[uh%]/g, (token) => ({ '%u': user.name, '%h': user.home })[token] ?? '%'),
  )
  const before = await readKeyFile(file)
  let after = before
  for (const key of await keysOf(args, context)) {
    if (isWanted && !BASE64.test(key.key))
      throw new MusterError('usage', `${args.source || 'The name'} holds a public key that is not base64.`)
    const isIt = (line: string) => parseKey(line)?.key === key.key
    const same = after.find((line) => [parseKey(line)].some((old) => old && formatKey(old) === formatKey(key)))
    after = isWanted ? withEntry(after, isIt, same ?? formatKey(key)) : after.filter((line) => !isIt(line))
  }
  if (joinLines(after) === joinLines(before)) return unchanged(`${file} is up to date`)
  return change(
    lineDifference('authorized key', `${file}: ${args.name}`, before, after),
    [file, 'updated'],
    { [args.name]: isWanted ? 'New' : 'Removed' },
    () => writeKeyFile(file, after, user, 0o600),
  )
}

export const present = declareState({
  name: 'ssh_auth.present',
  help: "Add a public key, or those of a source, to a user's authorized_keys.",
  params,
  plan: (args, context) => planKeys(args, true, context),
})

export const absent = declareState({
  name: 'ssh_auth.absent',
  help: "Remove a public key, or those of a source, from a user's authorized_keys.",
  params,
  plan: (args, context) => planKeys(args, false, context),
})
