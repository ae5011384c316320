// From a state's `source` and `template` to content.
import { mkdtemp, realpath, rm, stat, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, isAbsolute, join } from 'node:path'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { dict, flag, param, text } from '../../../functions/params.ts'
import { isWebAddress } from '../../../modules/shared/source.ts'
import { parseSaltUrl } from '../../../protocol/files.ts'
import { type Source, slsVariables } from '../../../render/context.ts'
import { markOrdered } from '../../../render/yaml-dump.ts'
import { str } from '../../../value/python-text.ts'
import { isTruthy } from '../../../value/truth.ts'
import { isDict, toDict, type Value } from '../../../value/value.ts'
import type { StateContext } from '../../declare.ts'
import { bytesOf, type Content, hashOf, streamed, utf8Of } from './content.ts'
import { cachePath, type Digest, download, findDigest, hasDigest, parseDigest, shownUrl } from './download.ts'

/** One value or a list. Unlike `listOf`, it leaves commas alone. */
export const oneOrMore = () => param<Value[]>('one item or a list', true, (value) => [value].flat())

export const templateParams = {
  template: param('jinja', true, (value) => (value === 'jinja' ? true : isTruthy(value) ? undefined : false)).default(
    false,
  ),
  context: dict().optional(),
  defaults: dict().optional(),
}

export const sourceParams = {
  source: oneOrMore().optional(),
  source_hash: text().optional(),
  source_hash_name: text().optional(),
  skip_verify: flag().default(false),
  ...templateParams,
}

type SourceArguments = Arguments<typeof sourceParams> & { name: string; verify_ssl?: boolean }

export const environmentOf = ({ chunk: { args, env } }: StateContext) =>
  str(args.get('saltenv') ?? args.get('__env__') ?? env)

/** A path on this host that holds the source, or null if there is no such file. */
export async function locate(url: string, context: StateContext, digest: Digest | null = null): Promise<string | null> {
  const inTree = parseSaltUrl(url, environmentOf(context))
  if (inTree) return context.memory.sources.locate(inTree.saltenv, inTree.path)
  if (isWebAddress(url)) return download(url, digest, context.session.host)
  const path = url.replace(/^file:\/\//i, '')
  if (!isAbsolute(path))
    throw new MusterError(
      'usage',
      `The source ${shownUrl(url)} is no salt://, http:// or https:// URL, or absolute path.`,
    )
  return (await stat(path).catch(nullIfMissing))?.isFile() ? path : null
}

async function expectedDigest(
  url: string,
  hash: string | undefined,
  args: Pick<SourceArguments, 'name' | 'source_hash_name' | 'skip_verify'>,
  context: StateContext,
): Promise<Digest | null> {
  if (args.skip_verify || url.startsWith('salt://')) return null
  if (!hash && !isWebAddress(url)) return null
  if (!hash) throw new MusterError('usage', `${shownUrl(url)} needs a source_hash, or skip_verify: True.`)
  const listing = /^(\w+:\/)?\//.test(hash) ? await locate(hash, context) : null
  const names = [args.source_hash_name ?? [], shownUrl(url), args.name].flat()
  const digest = listing ? findDigest((await bytesOf({ path: listing })).toString(), names) : parseDigest(hash)
  if (!digest) throw new MusterError('usage', `source_hash is no hash, and no file with one for ${shownUrl(url)}.`)
  return digest
}

function choicesOf({ source = [], source_hash }: SourceArguments) {
  return source.map((item) => {
    const [url, hash] = (isDict(item) && [...item][0]) || [item, source_hash ?? null]
    return { url: str(url), hash: hash === null ? undefined : str(hash) }
  })
}

/** For `keep_source: False`: takes these sources out of the agent's caches. */
export async function dropSources(urls: string[], context: StateContext): Promise<void> {
  const { host } = context.session
  for (const url of urls) {
    if (isWebAddress(url)) await rm(cachePath(url, host), { force: true })
    const path = parseSaltUrl(url) && (await locate(url, context).catch(() => null))
    // Without a master, the path is that of the source itself.
    if (path && dirname(path) === join(host.settings.dataDir, 'cache')) await rm(path, { force: true })
    const kept = parseSaltUrl(url) && (await context.session.call('cp.is_cached', [url, environmentOf(context)]))
    if (kept) await rm(str(kept), { force: true })
  }
  if (urls.length > 0) context.memory.sources.doubt()
}

export const urlsOf = (args: SourceArguments) => choicesOf(args).map(({ url }) => url)

/**
 * The first of the sources that exists, rendered if it is a template. `current` is a file that may hold it already,
 * which then saves a download.
 */
export async function sourceContent(args: SourceArguments, context: StateContext, current?: string): Promise<Content> {
  const choices = choicesOf(args)
  for (const { url, hash } of choices) {
    if (args.verify_ssl === false && [url, hash].some((each) => /^https:/i.test(each ?? '')))
      throw new MusterError(
        'usage',
        "verify_ssl: False is not supported. To trust the server's authority, give the agent NODE_EXTRA_CA_CERTS.",
      )
    const digest = await expectedDigest(url, hash, args, context)
    if (digest && current && !args.template && (await hasDigest({ path: current }, digest))) return { path: current }
    const path = await locate(url, context, digest)
    if (path === null) continue
    // Without a master nothing is cached unless a state asks for it.
    if (context.chunk.args.get('keep_source') === true && url.startsWith('salt://'))
      await context.session.call('cp.cache_file', [url, environmentOf(context)])
    if (digest && !(await hasDigest({ path }, digest))) {
      const actual = await hashOf({ path }, digest.algorithm)
      throw new MusterError(
        'failed',
        `The ${digest.algorithm} source_hash of ${shownUrl(url)} does not match actual checksum ${actual}.`,
      )
    }
    // Each run would render what the last one wrote.
    if (args.template && (await realpath(path)) === (await realpath(args.name).catch(() => null)))
      throw new MusterError('usage', `Source file cannot be the same as destination, for a template: ${args.name}`)
    return args.template ? renderFile(path, url, args, context) : { path }
  }
  const urls = choices.map(({ url }) => (url.startsWith('salt://') ? url : shownUrl(url))).join(', ')
  if (!urls.includes('salt://')) throw new MusterError('failed', `The source does not exist, or is no file: ${urls}`)
  const env = parseSaltUrl(choices[0]?.url ?? '', environmentOf(context))?.saltenv ?? environmentOf(context)
  throw new MusterError('failed', `Source file not found in saltenv '${env}': ${urls}`)
}

type TemplateArguments = Arguments<typeof templateParams> & { name: string }

export async function renderFile(path: string, url: string, args: TemplateArguments, context: StateContext) {
  const file = parseSaltUrl(url, '')?.path ?? shownUrl(url)
  const source = { file, text: await utf8Of({ path }, `the template ${file}`) }
  return Buffer.from(await renderText(source, url, args, context))
}

export function renderText(source: Source, url: string | null, args: TemplateArguments, context: StateContext) {
  const { chunk, session, memory, strays } = context
  const accumulator = memory.accumulated.get(args.name)
  const [user, group, mode, owner] = ['user', 'group', 'mode', 'owner'].map((key) => chunk.args.get(key))
  return session.renderTemplate(
    source,
    parseSaltUrl(url ?? '', environmentOf(context))?.saltenv ?? environmentOf(context),
    [
      ...slsVariables('', source.file),
      ...toDict({
        name: args.name,
        source: url,
        user,
        group,
        mode,
        ...(owner && { owner }),
        ...(accumulator && { accumulator }),
      }),
      ...markOrdered(toDict(new Map([...(strays ?? []), ...(args.defaults ?? []), ...(args.context ?? [])]))),
    ],
  )
}

/** Calls `use` with a temporary copy that only the agent's user can read. */
export async function withPrivateCopy<T>(
  content: Content,
  name: string,
  parent: string | undefined,
  use: (path: string) => Promise<T>,
): Promise<T> {
  const directory = await mkdtemp(join(parent || tmpdir(), 'muster-'))
  try {
    await writeFile(join(directory, name), streamed(content), { mode: 0o600 })
    return await use(join(directory, name))
  } finally {
    await rm(directory, { recursive: true, force: true })
  }
}
