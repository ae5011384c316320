// The sizes and ages that `file.find` selects by.
import { param, text } from '../../functions/params.ts'

type Range = [least: number, most: number]

const UNIT_SECONDS: Record<string, number> = { w: 604_800, d: 86_400, h: 3600, m: 60, s: 1 }

export const isWithin = (amount: number, range?: Range) => !range || (amount >= range[0] && amount <= range[1])

/** In bytes. With no sign, `2k` is every size from 2 KiB to just under 3. */
export const sizeTest = () =>
  param('a size such as +100m or -1k', true, (value): Range | undefined => {
    const [, sign, count, unit] = /^([+-]?)(\d+)([bkmgt]?)$/i.exec(text().read(value)?.value ?? '') ?? []
    if (!count) return undefined
    const unitBytes = 1024 ** 'bkmgt'.indexOf(unit?.toLowerCase() || 'b')
    const bytes = Number(count) * unitBytes
    return sign === '-' ? [0, bytes] : [bytes, sign ? Infinity : bytes + unitBytes - 1]
  })

/** In seconds. A number with no unit is days. */
export const ageTest = () =>
  param('an age such as 7d or -1h30m', true, (value): Range | undefined => {
    const given = text().read(value)?.value.toLowerCase() ?? ''
    if (!/^[+-]?(\d+|(\d+[wdhms])+)$/.test(given)) return undefined
    const parts = [...given.matchAll(/(\d+)([wdhms]?)/g)]
    const age = parts.reduce((sum, [, count, unit]) => sum + Number(count) * (UNIT_SECONDS[unit || 'd'] ?? 0), 0)
    return given.startsWith('-') ? [-Infinity, age] : [age, Infinity]
  })
