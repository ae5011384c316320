// What template filters ask of a host. A path that cannot be read gives False.
import { isUtf8 } from 'node:buffer'
import { open, readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { text } from '../../functions/params.ts'
import { findUser } from '../../os/accounts.ts'
import { declare } from '../context.ts'

const params = { path: text() }

/** The first bytes of a file. Null for anything but a readable regular file, since reading a pipe may never end. */
async function readHead(path: string, length: number): Promise<Buffer | null> {
  const file = (await stat(path).catch(() => null))?.isFile() ? await open(path).catch(() => null) : null
  if (!file) return null
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0).finally(() => file.close())
  return buffer.subarray(0, bytesRead)
}

/** Salt's test for binary data: over three tenths of the characters are not printable ASCII. */
const isMostlyOdd = (chars: string[]) =>
  chars.filter((char) => /[^ -~\n\r\t\f\b]/.test(char)).length > 0.3 * chars.length

export const isEmpty = declare({
  name: 'file.is_empty',
  help: 'Return whether a file is there and has no bytes.',
  params,
  run: async ({ path }) => (await stat(path).catch(() => null))?.size === 0,
})

export const isTextFile = declare({
  name: 'file.is_text_file',
  help: 'Return whether the first 512 bytes of a file look like text.',
  params,
  async run({ path }) {
    const start = await readHead(path, 512)
    return start !== null && !start.includes(0) && (isUtf8(start) || !isMostlyOdd([...start.toString('latin1')]))
  },
})

export const isBinFile = declare({
  name: 'file.is_bin_file',
  help: 'Return whether the first 2 KiB of a file look like no text.',
  params,
  async run({ path }) {
    const start = await readHead(path, 2048)
    return start !== null && (start.includes(0) || !isUtf8(start) || isMostlyOdd([...start.toString()]))
  },
})

export const userToUid = declare({
  name: 'file.user_to_uid',
  help: "Return a user's id, or an empty text if there is no such user.",
  params: { user: text() },
  run: async ({ user }, context) => (await findUser(user, context))?.uid ?? '',
})

export const listFiles = declare({
  name: 'file.list_files',
  help: 'List a directory and every path below it. Links to directories are followed, each directory once.',
  params,
  async run({ path }, { signal }) {
    const [found, seen] = [[path], new Set<string>()]
    for (const each of found) {
      signal.throwIfAborted()
      const stats = await stat(each, { bigint: true }).catch(() => null)
      if (!stats?.isDirectory() || seen.has(`${stats.dev} ${stats.ino}`)) continue
      seen.add(`${stats.dev} ${stats.ino}`)
      for (const name of await readdir(each).catch(() => [])) found.push(join(each, name))
    }
    return found.sort()
  },
})
