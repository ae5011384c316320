import { limits } from '../../base/limits.ts'
import type { Config } from '../../config/config.ts'
import { combined, featureOptions, type Option, option } from '../../config/option.ts'
import { flag } from '../../config/schemas.ts'

const MiB = 2 ** 20
const SHARED = { section: 'Files and pillar', salt: 'fleet', saltNames: 'file_recv*' } as const

/** A size in MiB, whose default rises to the value of `smaller`. */
function size(name: string, usual: number, about: { help: string; smaller?: Option<number> }): Option<number> {
  const read = (config: Config) => {
    const entry = config.get(name)
    return entry ? entry.count() * MiB : Math.max(usual, about.smaller?.read(config) ?? 0)
  }
  const cost = "More lets pushes take more of the master's disk"
  return combined(name, read, usual, { help: about.help, cost, shown: `${usual / MiB}` })
}

const fileRecvMaxBytes = size('file_recv_max_size', limits.fileRecvMaxBytes, {
  help: 'The largest file that one may push, in MiB',
})
const fileRecvMinionQuotaBytes = size('file_recv_minion_quota', limits.fileRecvMinionQuotaBytes, {
  help: "The most that one minion's pushed files may take, in MiB. The default rises to `file_recv_max_size`",
  smaller: fileRecvMaxBytes,
})

export const filesOptions = featureOptions('files', SHARED, {
  fileRecv: option('file_recv', flag, false, 'Whether minions may `cp.push` files to this master'),
  fileRecvMaxBytes,
  fileRecvMinionQuotaBytes,
  fileRecvQuotaBytes: size('file_recv_quota', limits.fileRecvQuotaBytes, {
    help: 'The same, for all minions together. The default rises to `file_recv_minion_quota`',
    smaller: fileRecvMinionQuotaBytes,
  }),
})
