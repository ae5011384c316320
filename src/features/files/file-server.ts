// What a master answers about files, and who may ask what.

import { stat } from 'node:fs/promises'
import { join } from 'node:path'
import * as v from 'valibot'
import { batches } from '../../base/batches.ts'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { Cache } from '../../net/bulk/cache.ts'
import { signTicket } from '../../net/bulk/tickets.ts'
import type { Transfers } from '../../net/bulk/transfers.ts'
import { type Chunks, chunksOf, contentOf, prefixChunksOf, verified, writeDurably } from '../../os/files/content.ts'
import type { AskingMinion } from '../../protocol/control/caller.ts'
import type { FileQuery, SealedSource, Ticket } from '../../protocol/control/file-query.ts'
import type { FileReply } from '../../protocol/control/fleet-requests.ts'
import { type Listing, pathParts, RECEIVE, type ServedFile } from '../../protocol/files.ts'
import { type Key, Name } from '../../protocol/names.ts'
import { Backends } from '../../sources/backends.ts'
import { gitSourcesOf } from '../../sources/git-sources.ts'
import { rowKey } from '../../store/tables.ts'
import { filesOptions } from './options.ts'
import { PushQuota } from './push-quota.ts'
import { DiskResults } from './results.ts'
import { Revisions } from './revisions.ts'
import { SealedFiles } from './sealed-files.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'cipher' | 'clock' | 'identity' | 'links' | 'log' | 'membership' | 'random' | 'settings' | 'tables'
>

type QueryOf<T extends FileQuery['type']> = Extract<FileQuery, { type: T }>

const LISTING_PIECE_CHARS = 128 * 1024
/** Each look-up may open a file, and a whole fleet asks at once. */
const FINDS_AT_ONCE = 8

export class FileServer {
  readonly results: DiskResults
  /** Copies of the sources of `muster cp`, so that a rollout or a retry sends what was named at first. */
  readonly sent: Cache
  /** Undefined unless the config names git remotes. */
  readonly revisions: Revisions | undefined
  readonly #host: Services
  readonly #transfers: Transfers
  readonly #backends: Backends
  readonly #sealed: SealedFiles
  readonly #quota: PushQuota
  readonly #stopped: AbortSignal

  constructor(host: Services, transfers: Transfers, stopped: AbortSignal) {
    this.#host = host
    this.#transfers = transfers
    this.#stopped = stopped
    this.#quota = new PushQuota(host.settings)
    this.#backends = new Backends(host.settings)
    this.#sealed = new SealedFiles(host, (file) => this.#chunks(file))
    const git = gitSourcesOf(host.settings)
    this.revisions = git ? new Revisions(host, git, stopped) : undefined
    this.sent = new Cache(join(host.settings.dataDir, 'sent'))
    this.results = new DiskResults(host, transfers, stopped)
  }

  async *serve(query: FileQuery, caller: AskingMinion | null, signal: AbortSignal): AsyncIterable<FileReply> {
    const reader = caller?.grant.key ?? this.#host.membership.key
    const sealed = caller?.sealed ?? false
    if (caller && query.type === 'stage') throw new MusterError('unavailable', 'that needs a master')
    if (caller && query.type === 'result' && (await this.#host.tables.jobs.get(query.jid))?.origin !== caller.grant.id)
      throw new MusterError('unavailable', 'that needs a master, or the host that asked for the job')
    switch (query.type) {
      case 'environments':
      case 'list':
      case 'find':
      case 'survey':
        return yield* this.#answer(query, reader, sealed, signal)
      case 'sent':
        return yield await this.#sentTo(reader, sealed, query)
      case 'push':
        return await this.#receive(query, reader, caller?.path ?? [reader], signal)
      case 'stage':
        return yield* this.#stage(query.paths, signal)
      case 'result': {
        const { path, content } = await this.results.open(query.jid, query.id)
        for await (const bytes of verified(chunksOf(path), content)) yield { type: 'bytes', bytes }
      }
    }
  }

  /** The content that one of this master's tickets names. */
  read(terms: Ticket): Chunks {
    return terms.sealedSource ? this.#sealed.chunks(terms.sealedSource) : this.#chunks(terms)
  }

  /** The error names no path, since relays pass it on and can read it. */
  async *#chunks(file: SealedSource): Chunks {
    const { membership } = this.#host
    const path = await this.#locate(file).catch(() => null)
    if (!path) throw new MusterError('failed', `${membership.idOf(membership.key)} no longer has it`)
    yield* prefixChunksOf(path, file.content.size)
  }

  async #locate({ source, content, reader }: SealedSource): Promise<string | null> {
    if (source.type === 'root') {
      const revision = (await this.revisions?.find(source.pin, reader, this.#stopped)) ?? null
      return this.#backends.environment(source.saltenv, revision).locate(source.path)
    }
    if (source.type === 'result') return this.results.find({ ...source, content })
    return source.type === 'sent' ? this.sent.find(content) : null
  }

  /** The revision is sent last: once a master has replied at all, the query can no longer fail over to another. */
  async *#answer(
    query: QueryOf<'environments' | 'list' | 'find' | 'survey'>,
    reader: Key,
    sealed: boolean,
    signal: AbortSignal,
  ): AsyncIterable<FileReply> {
    const revision = (await this.revisions?.find(query.pin, reader, signal)) ?? null
    if (query.type === 'environments') yield { type: 'environments', names: this.#backends.environments(revision) }
    else if (query.type === 'list')
      yield* this.#list(await this.#backends.environment(query.saltenv, revision).list(query.folder))
    else if (query.type === 'survey') {
      const environment = this.#backends.environment(query.saltenv, revision)
      const files: (ServedFile | null)[] = []
      // A path that cannot be served gets its error when it is asked for alone.
      for (const some of batches(query.paths, FINDS_AT_ONCE))
        files.push(...(await Promise.all(some.map((path) => environment.find(path).catch(() => null)))))
      yield { type: 'survey', contents: files.map((file) => file && { hash: file.hash, size: file.size }) }
    } else {
      const { path, saltenv } = query
      const file = await this.#backends.environment(saltenv, revision).find(path)
      const pin = revision && (query.pin ?? { revision: revision.id, jid: null })
      if (file) yield await this.#offer(file, reader, sealed, { type: 'root', saltenv, path, ...(pin && { pin }) })
    }
    if (revision && !query.pin) yield { type: 'revision', revision: revision.id }
  }

  *#list(listing: Listing): Iterable<FileReply> {
    const pieces = (paths: string[]) => batches(paths, LISTING_PIECE_CHARS, ({ length }) => length)
    for (const files of pieces(listing.files)) yield { type: 'listing', files, dirs: [] }
    for (const dirs of pieces(listing.dirs)) yield { type: 'listing', files: [], dirs }
    for (const links of batches(listing.links, LISTING_PIECE_CHARS, ([path, target]) => path.length + target.length))
      yield { type: 'listing', files: [], dirs: [], links }
    for (const outside of pieces(listing.outside ?? [])) yield { type: 'listing', outside }
  }

  async #offer(file: ServedFile, reader: Key, sealed: boolean, source: Ticket['source']): Promise<FileReply> {
    const content = { hash: file.hash, size: file.size }
    const offer = sealed ? await this.#sealed.offer({ reader, content, source }) : undefined
    const ticket = signTicket(this.#host, {
      reader,
      holder: this.#host.membership.key,
      content,
      source,
      ...offer?.terms,
    })
    return { type: 'file', file: { ...content, mode: file.mode }, ticket, ...(offer && { key: offer.key }) }
  }

  /** Offers a `muster cp` file to a target of its job. A minion's own job does not count: the minion chose the hash. */
  async #sentTo(reader: Key, sealed: boolean, { jid, content }: QueryOf<'sent'>): Promise<FileReply> {
    const { tables, membership } = this.#host
    const [job, row] = await Promise.all([tables.jobs.get(jid), tables.rows.get(rowKey(jid, membership.idOf(reader)))])
    const named = job?.calls.some(
      ({ fun, typed }) => fun === RECEIVE && Buffer.from(typed ?? []).includes(content.hash),
    )
    if (named && job?.origin === null && row?.key === reader && row.open && (await this.sent.find(content)))
      return this.#offer({ ...content, mode: 0 }, reader, sealed, { type: 'sent' })
    throw new MusterError('unavailable', 'No master in reach holds that file for this host. Run muster cp again.')
  }

  async *#stage(paths: string[], signal: AbortSignal): AsyncIterable<FileReply> {
    let totalBytes = 0
    for (const path of paths) {
      try {
        const found = await stat(path)
        if (!found.isFile()) throw new Error('it is not a regular file')
        totalBytes += found.size
        if (totalBytes > limits.fileCacheMaxBytes)
          throw new Error(`the sources come to more than the limit of ${limits.fileCacheMaxBytes} bytes`)
        const content = await contentOf(chunksOf(path, signal))
        await this.sent.ensure(content, '', (shared) => chunksOf(path, shared), signal)
        yield { type: 'file', file: { ...content, mode: found.mode & 0o777 }, ticket: null }
      } catch (error) {
        throw new MusterError('unavailable', `the agent cannot take ${path}: ${messageOf(error)}`)
      }
    }
  }

  async #receive({ name, offer, content }: QueryOf<'push'>, minion: Key, path: Key[], signal: AbortSignal) {
    const { settings, membership } = this.#host
    const [master, id] = [membership.idOf(membership.key), membership.idOf(minion)]
    const { fileRecv, fileRecvMaxBytes } = filesOptions.of(settings)
    if (!fileRecv)
      throw new MusterError('unavailable', `Master ${master} takes no files. Set 'file_recv: true' in its config.`)
    if (content.size > fileRecvMaxBytes) {
      const limit = `file_recv_max_size of master ${master} (${fileRecvMaxBytes / 2 ** 20} MiB)`
      throw new MusterError('failed', `The file's ${content.size} bytes are past the ${limit}.`)
    }
    const parts = pathParts(name)
    // A valid `Name` has no separator and no leading dot, so the id is safe as one folder's name.
    if (parts.length === 0 || !v.is(Name, id)) throw new MusterError('usage', `'${name}' does not name a file.`)
    const chunks = this.#transfers.pull(
      { holder: minion, content, source: { type: 'push', offer } },
      path.toReversed(),
      signal,
    )
    await this.#quota.within(id, parts, content.size, (file) =>
      writeDurably(file, chunks).catch((error) => {
        throw new MusterError(
          'failed',
          `Master ${master} cannot store '${name}': ${codeOf(error) ?? messageOf(error)}.`,
        )
      }),
    )
  }
}
