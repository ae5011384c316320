// `cron`, `when` and `once`, in the host's time zone.
import { MusterError, messageOf } from '../../base/errors.ts'
import { repr } from '../../value/python-text.ts'
import type { Value } from '../../value/value.ts'

/** The first time after the one given, or null if there is none. */
export type Calendar = (afterWallMs: number) => number | null

const DAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday']
const DATE_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(Z|[+-]\d\d:\d\d)?)?$/
const DAY_TIME = /^(?:([a-z]{3,9}),?\s+)?(\d\d?)(?::([0-5]\d)(?::([0-5]\d))?)?\s*(am|pm)?$/

export async function readCron(line: Value): Promise<Calendar> {
  const wrong = (why: string) => new MusterError('usage', `cron ${repr(line)} is wrong: ${why}`)
  const fields = typeof line === 'string' ? line.trim().split(/\s+/) : []
  if (fields.length !== 5 && fields.length !== 6 && !fields[0]?.startsWith('@'))
    throw wrong('it needs five fields: minute, hour, day of the month, month and day of the week')
  // As in Salt, a sixth field is the second. The library wants that first.
  const calendar = await cronCalendar([...fields.slice(5), ...fields.slice(0, 5)].join(' ')).catch((error) => {
    throw wrong(messageOf(error).replace(/^Cron\w*: /, ''))
  })
  if (calendar(0) === null) throw wrong('there is no such date')
  return calendar
}

async function cronCalendar(pattern: string): Promise<Calendar> {
  const { Cron } = await import('croner')
  const cron = new Cron(pattern, { sloppyRanges: true })
  return (afterWallMs) => cron.nextRun(new Date(afterWallMs))?.getTime() ?? null
}

export function readOnce(written: Value): Calendar {
  const calendar = dateCalendar(written)
  if (calendar) return calendar
  throw new MusterError('usage', `once ${repr(written)} is no date and time. Write it as '2030-01-31T17:00:00'`)
}

/** Reads `when`. A time recurs daily, or weekly with a day's name. With a date it comes once. */
export async function readWhen(written: Value): Promise<Calendar> {
  const calendars = await Promise.all([written].flat().map((each) => dateCalendar(each) ?? dayCalendar(each)))
  return (afterWallMs) => {
    const times = calendars.flatMap((calendar) => calendar(afterWallMs) ?? [])
    return times.length > 0 ? Math.min(...times) : null
  }
}

/** Reads a date and time, or a time of day. The result gives the latter on the day of `wallMs`. */
export function readMoment(key: string, written: Value): (wallMs: number) => number {
  const [dateMs, time] = [wallMsOf(written), dayTimeOf(written)]
  if (dateMs !== undefined) return () => dateMs
  if (time?.day === '*') return (wallMs) => new Date(wallMs).setHours(time.hour, time.minute, time.second, 0)
  throw new MusterError(
    'usage',
    `${key} ${repr(written)} is no time. Write it in quotes, as '17:00', '5pm' or '2030-01-31 17:00'`,
  )
}

function dateCalendar(written: Value): Calendar | undefined {
  const wallMs = wallMsOf(written)
  return wallMs === undefined ? undefined : (afterWallMs) => (wallMs > afterWallMs ? wallMs : null)
}

function wallMsOf(written: Value): number | undefined {
  const [, date, time = '00:00', zone = ''] = (typeof written === 'string' && DATE_TIME.exec(written)) || []
  const wallMs = Date.parse(`${date}T${time}${zone}`)
  // JavaScript reads 30 February as a day in March.
  if (!date || Number.isNaN(wallMs) || !new Date(date).toISOString().startsWith(date)) return undefined
  return wallMs
}

function dayTimeOf(written: Value) {
  const [, name, hours, minute, second = '0', half] =
    (typeof written === 'string' && DAY_TIME.exec(written.trim().toLowerCase())) || []
  const day = name === undefined ? '*' : DAYS.findIndex((each) => each.startsWith(name))
  if (!(minute ?? half) || day === -1 || Number(hours) > (half ? 12 : 23)) return undefined
  const hour = half ? (Number(hours) % 12) + (half === 'pm' ? 12 : 0) : Number(hours)
  return { day, hour, minute: Number(minute ?? 0), second: Number(second) }
}

function dayCalendar(written: Value): Promise<Calendar> {
  const time = dayTimeOf(written)
  if (!time) {
    throw new MusterError(
      'usage',
      `when ${repr(written)} is no time. Write it in quotes, as '17:00', 'Monday 5:00pm' or '2030-01-31 17:00'`,
    )
  }
  return cronCalendar(`${time.second} ${time.minute} ${time.hour} * * ${time.day}`)
}
