// Entries in a user's crontab. Salt's marks are kept, so that the entries that Salt wrote are found.
import { randomInt } from 'node:crypto'
import { userInfo } from 'node:os'
import { MusterError } from '../../../base/errors.ts'
import { flag, text, withHelp } from '../../../functions/params.ts'
import { joinLines, splitLines } from '../../../modules/file/line-ends.ts'
import { decodeRaw, encodeRaw } from '../../../os/files/raw-bytes.ts'
import { operand, runTool, toolError, tryTool } from '../../../os/processes/program.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { change, unchanged } from '../../plan.ts'
import { lineDifference } from '../line-difference.ts'

const HEADING = '# Lines below here are managed by Salt, do not edit'
const ID_MARK = 'SALT_CRON_IDENTIFIER:'
const OFF_MARK = '#DISABLED#'
const JOB = /^(?:#DISABLED#\s*)?(@\w+|[^#\s=]+(?:\s+\S+){4})\s+(.*)$/s

const FIELDS = [
  ['minute', 0, 59],
  ['hour', 0, 23],
  ['daymonth', 1, 28],
  ['month', 1, 12],
  ['dayweek', 0, 6],
] as const

const job = {
  name: text(),
  user: text().default('root'),
  identifier: withHelp(text().optional(), 'Names the entry, so that its command can change.'),
  special: withHelp(text().optional(), 'Such as @reboot, in place of the five fields.'),
}
const every = text().default('*')

/** For Salt's default False, or a blank that all such jobs would share, the command is the identifier. */
const identifierOf = ({ name, identifier }: { name: string; identifier?: string }) =>
  (identifier !== 'False' && identifier?.trim()) || name.trim()

/** Where the entry lies, with the comments above it, and its schedule. */
function findEntry(lines: string[], command: string, identifier: string, isSpecialOnly = false) {
  const first = lines.indexOf(HEADING) + 1
  let start = first
  for (const [index, line] of first > 0 ? lines.entries() : []) {
    if (index < first || (line.startsWith('#') && !line.startsWith(OFF_MARK))) continue
    const [, schedule, own] = JOB.exec(line) ?? []
    const mark = lines.slice(start, index).join('\n').split(ID_MARK)[1]?.trim()
    const isOfKind = !isSpecialOnly || schedule?.startsWith('@')
    if (schedule && isOfKind && (mark ? mark === identifier : own === command))
      return { start, count: index + 1 - start, schedule: schedule.split(/\s+/) }
    start = index + 1
  }
  return null
}

async function editCrontab(user: string, name: string, context: StateContext, edit: (lines: string[]) => string[]) {
  const { host } = context.session
  const crontab = ['crontab', ...(user === userInfo().username ? [] : ['-u', operand(user, "user's name")])]
  const listed = await tryTool([...crontab, '-l'], host, { decode: decodeRaw })
  const before = splitLines(listed.stdout)
  const after = edit(before)
  const isSame = joinLines(after) === joinLines(before)
  // A user who does not exist has nothing to take out. To put something in, an earlier state may add the user.
  const isEmpty = /no crontab/.test(listed.stderr) || (isSame && /user .* unknown|unknown user/.test(listed.stderr))
  if (listed.retcode !== 0 && !isEmpty) context.assume(toolError(crontab, listed))
  if (isSame) return unchanged(`The crontab of ${user} is up to date`)
  const difference = lineDifference('cron entry', `${user}: ${name}`, [HEADING, ...before], [HEADING, ...after])
  return change(difference, [`The crontab of ${user}`, 'updated'], { [user]: name }, () =>
    runTool([...crontab, '-'], host, { stdin: encodeRaw(joinLines(after)) }),
  )
}

export const present = declareState({
  name: 'cron.present',
  help: "Keep a command in a user's crontab. A field may be random.",
  params: {
    ...job,
    minute: every,
    hour: every,
    daymonth: every,
    month: every,
    dayweek: every,
    comment: text().default(''),
    commented: withHelp(flag().default(false), 'Keep the entry, but turned off.'),
  },
  plan(args, context) {
    const command = args.name.trim()
    const identifier = identifierOf(args)
    if ((command + identifier).includes('\n')) throw new MusterError('usage', 'A cron command must be one line.')
    return editCrontab(args.user, command, context, (lines) => {
      const old = findEntry(lines, command, identifier)
      const fields = FIELDS.map(([key, least, most], index) => {
        const had = old?.schedule[index] ?? ''
        const wanted = args[key].toLowerCase()
        if (wanted === 'random') return /^\d+$/.test(had) ? had : randomInt(least, most + 1)
        return wanted === had.toLowerCase() ? had : wanted
      })
      const notes = `${args.comment.trimEnd()} ${ID_MARK}${identifier}`
        .trimStart()
        .split('\n')
        .map((line) => `# ${line}`)
      const entry = [...notes, `${args.commented ? OFF_MARK : ''}${args.special ?? fields.join(' ')} ${command}`]
      if (old) return lines.toSpliced(old.start, old.count, ...entry)
      return [...lines, ...(lines.includes(HEADING) ? [] : [HEADING]), ...entry]
    })
  },
})

export const absent = declareState({
  name: 'cron.absent',
  help: "Take a command out of a user's crontab.",
  params: job,
  ignored: 'minute hour daymonth month dayweek comment commented',
  plan: ({ name, user, identifier, special }, context) =>
    editCrontab(user, name, context, (lines) => {
      const old = findEntry(lines, name.trim(), identifierOf({ name, identifier }), special !== undefined)
      return old ? lines.toSpliced(old.start, old.count) : lines
    }),
})

const variable = { name: text(), user: job.user }

/** Only the lines below the heading are muster's to change. */
function variableIndex(lines: string[], name: string): number {
  const first = lines.indexOf(HEADING)
  return first < 0 ? -1 : lines.findIndex((line, index) => index > first && /^\s*(\S+?)\s*=/.exec(line)?.[1] === name)
}

export const envPresent = declareState({
  name: 'cron.env_present',
  help: "Set a variable in a user's crontab, above its commands.",
  params: { ...variable, value: text().default('') },
  plan({ name, user, value }, context) {
    const line = `${name}=${value || '""'}`
    if (line.includes('\n')) throw new MusterError('usage', "A crontab's variable must be one line.")
    return editCrontab(user, name, context, (old) => {
      const lines = old.includes(HEADING) ? old : [...old, HEADING]
      const at = variableIndex(lines, name)
      if (at >= 0) return lines.with(at, line)
      const first = lines.indexOf(HEADING)
      const end = lines.findIndex((each, index) => index > first && !/^\w+\s*=/.test(each))
      return lines.toSpliced(end < 0 ? lines.length : end, 0, line)
    })
  },
})

export const envAbsent = declareState({
  name: 'cron.env_absent',
  help: "Take a variable out of a user's crontab.",
  params: variable,
  plan: ({ name, user }, context) =>
    editCrontab(user, name, context, (lines) => {
      const at = variableIndex(lines, name)
      return lines.filter((_, index) => index !== at)
    }),
})
