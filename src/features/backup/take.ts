// Takes a backup of a running master.

import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { nullIfMissing } from '../../base/errors.ts'
import { VERSION } from '../../base/version.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { chunksOf, DRAFT_PREFIX } from '../../os/files/content.ts'
import { walk } from '../../os/files/walk.ts'
import { tagged, UserField } from '../../protocol/control/rpc.ts'
import { FORMAT_VERSION } from '../../store/format.ts'
import { always, defineRpc } from '../rpc.ts'
import { BACKUP_FORMAT, BackupPart, KEPT_FOLDERS } from './protocol.ts'

type Services = Pick<AgentContext, 'clock' | 'disk' | 'membership' | 'settings'>

export const backUp = defineRpc({
  request: tagged('backup', { user: UserField }),
  replies: [tagged('backup', { part: BackupPart })],
  allow: { owner: always },
  async *master({ user }, { master }) {
    master.hooks.audit({ user, action: 'backup' })
    for await (const part of takeBackup(master)) yield { type: 'backup', part }
  },
})

/** One scan is a snapshot of the store. A file is on the disk before the store names it, so files are copied last. */
async function* takeBackup({ settings, membership, disk, clock }: Services): AsyncIterable<BackupPart> {
  yield {
    type: 'head',
    format: BACKUP_FORMAT,
    storeFormat: FORMAT_VERSION,
    version: VERSION,
    id: membership.idOf(membership.key),
    fleet: membership.roster.founding.digest,
    takenAtMs: Math.floor(clock.wall()),
    key: await readFile(join(settings.dataDir, 'key'), 'utf8'),
  }
  for await (const entries of disk.scan({ prefix: '' })) yield { type: 'entries', entries }
  for (const folder of KEPT_FOLDERS) yield* piecesUnder(settings.dataDir, folder)
  yield { type: 'end' }
}

/** Retention goes on deleting during a backup, so a file that has vanished is skipped. */
async function* piecesUnder(dataDir: string, folder: string): AsyncIterable<BackupPart> {
  for await (const { path: below, entry } of walk(join(dataDir, folder))) {
    const path = `${folder}/${below}`
    if (!entry.isFile() || entry.name.startsWith(DRAFT_PREFIX)) continue
    try {
      for await (const bytes of chunksOf(join(dataDir, path))) yield { type: 'piece', path, bytes }
      // An empty last piece, so that an empty file is restored too.
      yield { type: 'piece', path, bytes: new Uint8Array() }
    } catch (error) {
      nullIfMissing(error)
    }
  }
}
