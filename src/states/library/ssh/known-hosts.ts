import { createHash, createHmac, randomBytes } from 'node:crypto'
import { resolve } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer, oneOfAnyCase, param, text, withHelp } from '../../../functions/params.ts'
import { lines, tryTool } from '../../../os/processes/program.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { blocked, change, type Plan, unchanged } from '../../plan.ts'
import { userNamed } from '../accounts/by-name.ts'
import { wordsOf } from '../text-file.ts'
import { readKeyFile, writeKeyFile } from './key-file.ts'

const word = (expects: string) =>
  param(expects, true, (value) => (typeof value === 'string' && /^[^\s-]\S*$/.test(value) ? value : undefined))

const params = {
  name: word("a host's name"),
  user: text().optional(),
  config: withHelp(text().optional(), "The file, from the user's home."),
  port: integer().default(22),
}

const presentParams = {
  ...params,
  key: word('a public key, without its type').optional(),
  enc: word('a type of key').optional(),
  fingerprint: withHelp(text().optional(), 'Hexadecimal with colons, or base64.'),
  fingerprint_hash_type: oneOfAnyCase('md5', 'sha1', 'sha256', 'sha512').default('sha256'),
  hash_known_hosts: withHelp(flag().default(true), "Write the host's name as a hash."),
  timeout: integer().default(5),
}

type Host = Arguments<typeof params>
type WantedKey = Arguments<typeof presentParams>

const labelOf = ({ name, port }: Host) => (port === 22 ? name : `[${name}]:${port}`)

const hashed = (label: string, salt: Buffer) =>
  `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(label).digest('base64')}`

function isFor(host: Host, line: string): boolean {
  const [names = ''] = wordsOf(line)
  if (!names.startsWith('|1|')) return names.split(',').includes(labelOf(host))
  return names === hashed(labelOf(host), Buffer.from(names.split('|')[2] ?? '', 'base64'))
}

/** A fingerprint is hex with colons, as Salt writes it, or base64, as OpenSSH does. */
function fits({ key, enc, fingerprint, fingerprint_hash_type }: WantedKey, line: string): boolean {
  const [, type = '', found = ''] = wordsOf(line)
  if (enc && !type.includes(enc)) return false
  if (!fingerprint) return found === (key ?? found)
  const digest = createHash(fingerprint_hash_type).update(Buffer.from(found, 'base64')).digest()
  const given = fingerprint.replace(/^(SHA256|MD5):|[:=]/g, '')
  return given.toLowerCase() === digest.toString('hex') || given === digest.toString('base64').replaceAll('=', '')
}

/** `TYPE KEY` for each key to record. */
async function keysOf(args: WantedKey, { session }: StateContext): Promise<string[]> {
  if (args.key) return [`${args.enc} ${args.key}`]
  const argv = ['ssh-keyscan', '-T', String(args.timeout), '-p', String(args.port), args.name]
  const offered = lines((await tryTool(argv, session.host)).stdout).filter((line) => !line.startsWith('#'))
  if (offered.length === 0) throw new MusterError('failed', `${labelOf(args)} gave ssh-keyscan no key.`)
  const fitting = offered.filter((line) => fits(args, line))
  if (fitting.length === 0) throw new MusterError('failed', `No key of ${labelOf(args)} has this type and fingerprint.`)
  return fitting.map((line) => wordsOf(line).slice(1).join(' '))
}

/** `edit` gives null if the lines are right. Otherwise it gives the work that makes the new ones. */
async function editKnownHosts(
  args: Host,
  /** The key, or what is known of it. Null removes the host's keys. */
  wanted: string | null,
  context: StateContext,
  edit: (old: string[]) => null | (() => Promise<string[]>),
): Promise<Plan> {
  const user = args.user ? await userNamed(args.user, context) : null
  if (args.user && !user) return (wanted ? blocked : unchanged)(`User ${args.user} does not exist on this host`)
  const file = resolve(user?.home ?? '/', args.config ?? (user ? '.ssh/known_hosts' : '/etc/ssh/ssh_known_hosts'))
  const before = await readKeyFile(file)
  const work = edit(before)
  if (!work) return unchanged(`${file} is up to date`)
  const old = before.filter((line) => isFor(args, line)).join('\n') || null
  const difference = { resource: 'known host', name: `${file}: ${labelOf(args)}`, old, new: wanted }
  return change(difference, [file, 'updated'], { [labelOf(args)]: wanted ? 'New' : 'Removed' }, async () =>
    writeKeyFile(file, await work(), user ?? null, 0o644),
  )
}

export const present = declareState({
  name: 'ssh_known_hosts.present',
  help: "Record a host's key for a user, or for all. With no key it is fetched, and checked against any fingerprint.",
  params: presentParams,
  plan(args, context) {
    if (args.key && (args.fingerprint || !args.enc))
      throw new MusterError('usage', 'A key needs its type in enc, and no fingerprint.')
    return editKnownHosts(args, args.key ?? args.fingerprint ?? 'the keys that it offers', context, (old) => {
      if (old.some((line) => isFor(args, line) && fits(args, line))) return null
      return async () => {
        const keys = await keysOf(args, context)
        const isReplaced = (line: string) =>
          isFor(args, line) && keys.some((key) => key.startsWith(`${wordsOf(line)[1]} `))
        const label = () => (args.hash_known_hosts ? hashed(labelOf(args), randomBytes(20)) : labelOf(args))
        return [...old.filter((line) => !isReplaced(line)), ...keys.map((key) => `${label()} ${key}`)]
      }
    })
  },
})

export const absent = declareState({
  name: 'ssh_known_hosts.absent',
  help: "Forget a host's keys.",
  params,
  plan: (args, context) =>
    editKnownHosts(args, null, context, (old) => {
      const kept = old.filter((line) => !isFor(args, line))
      return kept.length === old.length ? null : async () => kept
    }),
})
