// The keys by which apt trusts a source.
import { readFile, rm } from 'node:fs/promises'
import { dirname } from 'node:path'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import { makeDirectories } from '../../../os/files/directories.ts'
import { replaceAt, replaceFile } from '../../../os/files/replace-file.ts'
import type { StateContext } from '../../declare.ts'
import { change, type Plan, reportingChange, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import { bytesOf } from '../file/content.ts'
import { shownUrl } from '../file/download.ts'
import { locate } from '../file/source.ts'
import { filesIn } from './files.ts'
import { hasId, keyringFor, type PublicKey, readKeys } from './keyring.ts'
import type { RepoArguments } from './params.ts'

export const TRUSTED = '/etc/apt/trusted.gpg'

const keysIn = async (file: string) => readKeys((await readFile(file).catch(nullIfMissing)) ?? Buffer.alloc(0))

async function wantedKeys({ key_url, key_text = '' }: RepoArguments, context: StateContext): Promise<PublicKey[]> {
  const path = key_url ? await locate(key_url, context) : undefined
  if (path === null) throw new MusterError('failed', 'There is nothing at key_url.')
  const keys = readKeys(path ? await bytesOf({ path }) : Buffer.from(key_text))
  if (keys.length === 0)
    throw new MusterError('failed', `${key_url ? 'key_url' : 'key_text'} holds no OpenPGP public key.`)
  return keys
}

export async function installKey(file: string, args: RepoArguments, context: StateContext): Promise<Plan> {
  const old = await keysIn(file)
  const fingerprints = (keys: PublicKey[]) => keys.flatMap((key) => key.fingerprints)
  const isThere = (keys: PublicKey[]) => keyringFor(file, keys).equals(keyringFor(file, old))
  // Only the action fetches key_url, which may name a file that an earlier state would write.
  const given = args.key_url ? null : await wantedKeys(args, context)
  if (given && isThere(given)) return unchanged(`Key ${file} is there`)
  const wanted = given ? fingerprints(given) : shownUrl(args.key_url ?? '')
  const difference = { resource: 'apt keyring', name: file, old: fingerprints(old), new: wanted }
  return reportingChange(difference, `Key ${file} would be written`, { key: file }, async () => {
    const keys = given ?? (await wantedKeys(args, context))
    if (isThere(keys)) return outcome(true, `Key ${file} is there`)
    await makeDirectories(dirname(file))
    await replaceFile(file, keyringFor(file, keys), { mode: 0o644 })
    return outcome(true, `Key ${file} written`, { key: file })
  })
}

export function keyIdOf(written: string): string {
  const id = written.replace(/^0x|\s/gi, '').toUpperCase()
  if (/^[0-9A-F]+$/.test(id) && [8, 16, 40, 64].includes(id.length)) return id
  throw new MusterError('usage', `keyid must be a fingerprint, or 8 or 16 hexadecimal digits, and '${written}' is not.`)
}

/** Takes the key out of apt's keyrings, but for those in `spared`. Other keys in the same keyring stay. */
export async function removeKey(id: string, spared: string[]): Promise<Plan> {
  const folders = await Promise.all(
    [`${TRUSTED}.d`, '/etc/apt/keyrings'].map((each) => filesIn(each, '.gpg', '.asc', '.pgp')),
  )
  const kept = new Map<string, PublicKey[]>()
  for (const file of [TRUSTED, ...folders.flat()].filter((each) => !spared.includes(each))) {
    const keys = await keysIn(file)
    const others = keys.filter((key) => !hasId(key, id))
    if (others.length < keys.length) kept.set(file, others)
  }
  if (kept.size === 0) return unchanged(`Key ${id} is absent`)
  const difference = { resource: 'apt key', name: id, old: [...kept.keys()], new: null }
  return change(difference, [`Key ${id}`, `removed from ${[...kept.keys()].join(', ')}`], { keyid: id }, async () => {
    // A link is itself replaced, since the keyring that it leads to is a package's.
    for (const [file, keys] of kept)
      await (keys.length > 0 ? replaceAt(file, keyringFor(file, keys), { mode: 0o644 }) : rm(file))
  })
}
