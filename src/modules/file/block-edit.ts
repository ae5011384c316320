// The edit that the function and the state `file.blockreplace` both make.

import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, text } from '../../functions/params.ts'
import { pythonRegExp } from '../../value/python-regex.ts'
import { changeLines, withLf } from './line-ends.ts'

export const blockParams = {
  marker_start: text().default('#-- start managed zone --'),
  marker_end: text().default('#-- end managed zone --'),
  content: text().default(''),
  append_if_not_found: flag().default(false),
  prepend_if_not_found: flag().default(false),
}

export const placementParams = {
  append_newline: flag().optional(),
  insert_before_match: text().optional(),
  insert_after_match: text().optional(),
}

type BlockArguments = Arguments<typeof blockParams & typeof placementParams>

/** The comment syntax that may precede an end marker. Any other text before the marker is the end of the content. */
const COMMENT_LEAD = /^\s*(?:#+|\/\/|;+|--|<!--|\/\*)\s*$/

/** `keptLeads` collects the text that stays before each end marker. */
export function blockChange(
  path: string,
  args: BlockArguments,
  keptLeads = new Set<string>(),
): (text: string) => string {
  const [start = '', end = ''] = [args.marker_start, args.marker_end].map((marker) => marker.replace(/\r?\n$/, ''))
  const near = args.insert_before_match || args.insert_after_match
  const places = [
    args.append_if_not_found,
    args.prepend_if_not_found,
    args.insert_before_match,
    args.insert_after_match,
  ]
  if (places.filter(Boolean).length > 1)
    throw new MusterError(
      'usage',
      'Give only one of append_if_not_found, prepend_if_not_found, insert_before_match and insert_after_match.',
    )
  if ([start, end].some((marker) => marker === '' || marker.includes('\n')))
    throw new MusterError('usage', 'marker_start and marker_end must each be one line of text.')
  const held = [start, end].find((marker) => args.content.includes(marker))
  if (held !== undefined)
    throw new MusterError('usage', `The content holds the marker '${held}', so the block would grow with each run.`)

  const body = withLf(args.content).split('\n')
  const last = (args.append_newline ?? !args.content.endsWith('\n')) ? '' : body.pop()

  function closed(lead: string, marker: string): string[] {
    if (last || !COMMENT_LEAD.test(lead)) return [...body, last + marker]
    keptLeads.add(lead)
    return [...body, lead + marker]
  }

  function replaced(lines: string[]): string[] | null {
    const pieces: string[][] = []
    let isInside = false
    for (const line of lines) {
      const at: number = isInside ? line.indexOf(end) : -1
      if (at >= 0) pieces.push(closed(line.slice(0, at), line.slice(at)))
      else if (!isInside) pieces.push([line])
      // A second start marker: the lines between the first and this one belong to no block.
      else if (line.includes(start)) break
      isInside = isInside ? at < 0 : line.includes(start)
    }
    if (isInside) throw new MusterError('failed', `A marked block of ${path} has no end marker.`)
    return lines.some((line) => line.includes(start)) ? pieces.flat() : null
  }

  function added(lines: string[]): string[] {
    const block = [start, ...closed('', end)]
    if (args.prepend_if_not_found) return [...block, ...lines]
    if (args.append_if_not_found) return [...lines, ...block]
    if (!near) throw new MusterError('failed', `${path} has no marked block. Add one with append_if_not_found=True.`)
    const regex = pythonRegExp(near)
    const match = lines.findIndex((line) => regex.test(line))
    if (match < 0) throw new MusterError('failed', `${path} has no marked block, and no line that matches '${near}'.`)
    const at = args.insert_after_match ? match + 1 : match
    return [...lines.slice(0, at), ...block, ...lines.slice(at)]
  }

  return (old) => changeLines(old, (lines) => replaced(lines) ?? added(lines))
}
