import { limits } from '../../base/limits.ts'
import { formatMoment, parseMomentMs } from '../../base/moment.ts'
import { parseCount } from '../../protocol/amount.ts'
import type { AuditView } from '../../protocol/audit.ts'
import { askFor, clientOptions } from '../client.ts'
import { command, readOption, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { table } from '../output/table.ts'
import { viewValue } from '../output/view-value.ts'
import { notice } from '../terminal.ts'

const DEFAULT_COUNT = 50
const TARGET_MAX_CHARS = 40
const search = { group: 'Search (names may be globs):', type: 'string' } as const

const audit = command({
  name: 'audit',
  words: '',
  summary: 'Show who did what, on any master, newest first',
  options: {
    user: { ...search, describe: 'Who asked, also under sudo' },
    action: { ...search, describe: 'job, runner, wheel, key, token, user or login, or one such as key.delete' },
    target: { ...search, describe: "A job's target as it was written, a key's id or a token's name" },
    minion: { ...search, describe: 'A host that it touched' },
    jid: { ...search, describe: 'A job' },
    since: { ...search, describe: 'How long ago (2h), or a time in UTC (2026-01-15T10:20)' },
    until: { ...search, describe: 'As --since' },
    limit: { group: 'Output:', type: 'string', alias: 'n', describe: `How many (${DEFAULT_COUNT})` },
    ...outputOptions,
    ...clientOptions,
  },
  examples: [
    ['muster audit --minion db1 --since 2h', 'What was done to a host'],
    ['muster audit --user alice --action key --out=json', "One operator's key actions"],
  ],
  async run(options) {
    const { user = null, action = null, target = null, minion = null, jid = null } = options
    if (jid !== null && !/^\d{20}$/.test(jid))
      throw usageError(`'${jid}' is not a job id, which has 20 digits.`, 'audit')
    const asked = readOption(options, 'limit', (text, what) => parseCount(text, what, 1))
    const limit = Math.min(asked ?? DEFAULT_COUNT, limits.auditSearchMaxRecords)
    const moment = (text: string, what: string): number => parseMomentMs(text, what, Date.now())
    const times = { sinceMs: readOption(options, 'since', moment), untilMs: readOption(options, 'until', moment) }
    const output = await openOutput(options)
    const query = { user, action, target, minion, jid, ...times, limit }
    const records = (await askFor(options, { type: 'audit', query }, 'audit')).flatMap((reply) => reply.records)
    const headings = ['TIME (UTC)', 'MASTER', 'USER', 'ACTION', 'TARGET', 'JID', 'DETAIL']
    if (options.out === 'jsonl') for (const record of records) output.show(viewValue(record))
    else output.show(viewValue(records), { layout: (paint) => table(headings, records.map(row), paint) })
    if (records.length === limit && limit !== asked)
      notice(`these are the last ${limit}. For more, give -n or --until.`)
    return EXIT.ok
  },
})

export const commands = [audit]

function row({ atMs, master, user, from, action, refused, target, jid, detail }: AuditView): string[] {
  return [
    formatMoment(atMs),
    master,
    from ? `${user}@${from}` : user,
    refused ? `${action} (refused)` : action,
    target && target.length > TARGET_MAX_CHARS ? `${target.slice(0, TARGET_MAX_CHARS - 3)}...` : (target ?? ''),
    jid ?? '',
    detail ?? '',
  ]
}
