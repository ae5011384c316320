// Salt's `strftime`, in local time and the C locale.
import { signatures } from '../builtin.ts'
import { asNumber, asText, fail, type Item, quote } from '../item.ts'
import { parseFloatText } from '../number-text.ts'

export const TIME_FILTERS = signatures<Item>({
  'strftime|date_format(format)': (when, format = '%Y-%m-%d') => strftime(dateOf(when), asText(format)),
})

/** None is now, and a number is seconds since 1970. */
function dateOf(when: Item): Date {
  if (when === null || when === 'now' || when === 'today') return new Date()
  const seconds = typeof when === 'string' ? parseFloatText(when) : asNumber(when)
  // Without a time, JavaScript would take an ISO date for UTC.
  const date = new Date(seconds === null ? asText(when).replace(/^\d{4}-\d\d-\d\d$/, '$&T00:00') : seconds * 1000)
  return Number.isNaN(date.getTime()) ? fail(`${quote(when)} is no date`) : date
}

const DAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday']
const MONTHS = 'January February March April May June July August September October November December'.split(' ')
const DAY_MS = 86_400_000

const COMPOUND: Record<string, string> = {
  c: '%a %b %e %T %Y',
  D: '%m/%d/%y',
  F: '%Y-%m-%d',
  R: '%H:%M',
  T: '%H:%M:%S',
  x: '%m/%d/%y',
  X: '%H:%M:%S',
}

export function strftime(date: Date, format: string): string {
  const [year, month, day, weekday] = [date.getFullYear(), date.getMonth(), date.getDate(), date.getDay()]
  const dayOfYear = (Date.UTC(year, month, day) - Date.UTC(year, 0, 1)) / DAY_MS
  const numbers: Record<string, [value: number, width: number]> = {
    Y: [year, 1],
    y: [year % 100, 2],
    m: [month + 1, 2],
    d: [day, 2],
    j: [dayOfYear + 1, 3],
    H: [date.getHours(), 2],
    I: [date.getHours() % 12 || 12, 2],
    M: [date.getMinutes(), 2],
    S: [date.getSeconds(), 2],
    f: [date.getMilliseconds() * 1000, 6],
    s: [Math.floor(date.getTime() / 1000), 1],
    w: [weekday, 1],
    u: [weekday || 7, 1],
    U: [Math.floor((dayOfYear + 7 - weekday) / 7), 2],
    W: [Math.floor((dayOfYear + 7 - ((weekday + 6) % 7)) / 7), 2],
  }
  const words: Record<string, string | undefined> = {
    A: DAYS[weekday],
    a: DAYS[weekday]?.slice(0, 3),
    B: MONTHS[month],
    b: MONTHS[month]?.slice(0, 3),
    e: String(day).padStart(2),
    p: date.getHours() < 12 ? 'AM' : 'PM',
    // Salt's dates carry no time zone.
    z: '',
    Z: '',
    '%': '%',
  }
  return format.replace(/%(-?)(.)/g, (all, unpadded: string, code: string) => {
    const [number, compound] = [numbers[code], COMPOUND[code]]
    if (number) return String(number[0]).padStart(unpadded ? 1 : number[1], '0')
    return compound ? strftime(date, compound) : (words[code] ?? all)
  })
}
