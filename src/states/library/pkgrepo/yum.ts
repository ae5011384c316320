// The sections of .repo files, for dnf and yum.
import { join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import { str } from '../../../value/python-text.ts'
import type { Value } from '../../../value/value.ts'
import type { StateContext } from '../../declare.ts'
import { type Plan, unchanged } from '../../plan.ts'
import { readLines } from '../text-file.ts'
import { combined, editSources, filesIn } from './files.ts'
import type { RepoArguments } from './params.ts'

const DIRECTORY = '/etc/yum.repos.d'

const isRemark = (line: string) => /^\s*([#;]|$)/.test(line)

/** Where a section's lines begin and end. The comments above the next section are that one's. */
function sectionOf(lines: string[], id: string): [start: number, end: number] | null {
  const start = lines.findIndex((line) => /^\s*\[(.*?)\]/.exec(line)?.[1] === id)
  if (start < 0) return null
  const next = lines.findIndex((line, index) => index > start && line.startsWith('['))
  if (next < 0) return [start, lines.length]
  const last = lines.findLastIndex((line, index) => index < next && !isRemark(line))
  const gap = lines.findIndex((line, index) => index > last && index < next && line.trim() === '')
  return [start, gap < 0 ? next : gap]
}

async function filesWith(id: string, more?: string): Promise<string[]> {
  const files = [...new Set([await filesIn(DIRECTORY, '.repo'), more ?? []].flat())]
  const found = await Promise.all(files.map(async (file) => (sectionOf(await readLines(file), id) ? file : [])))
  return found.flat()
}

const meaningOf = (value: string) =>
  value
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/^(true|yes|on)$/i, '1')
    .replace(/^(false|no|off)$/i, '0')

/** An empty value takes the key out. A value may go on in indented lines. */
function withSetting(section: string[], key: string, value: string): string[] {
  const settings = section.join('\n').split(/\n(?![ \t]+[^\s#;])/)
  const isIt = (setting: string) => setting.includes('=') && setting.split('=')[0]?.trim() === key
  const same = settings.find((each) => isIt(each) && meaningOf(each.replace(/^[^=]*=/, '')) === meaningOf(value))
  const written = value === '' ? [] : [same ?? `${key}=${value.replace(/\s*[\r\n]\s*/g, '\n  ')}`]
  const first = settings.findIndex(isIt)
  const place = first < 0 ? settings.findLastIndex((each) => !isRemark(each)) + 1 : first
  const others = settings.filter((each) => !isIt(each))
  return others.toSpliced(place, 0, ...written).flatMap((each) => each.split('\n'))
}

const textOf = (value: Value) =>
  typeof value === 'boolean' ? String(Number(value)) : [value ?? []].flat().map(str).join(' ').trim()

function settingsOf(args: RepoArguments): Map<string, string> {
  const settings = new Map([
    ['name', args.humanname ?? args.name],
    ...[...args.options].map(([key, value]): [string, string] => [str(key), textOf(value)]),
    ['enabled', textOf(args.enabled ?? !args.disabled)],
  ])
  const odd = [...settings.keys()].find((key) => !/^[\w.-]+$/.test(key))
  if (odd !== undefined) throw new MusterError('usage', `'${odd}' is no key of a repository.`)
  if (settings.get('baseurl') && settings.get('mirrorlist'))
    throw new MusterError('usage', 'Give baseurl or mirrorlist, and not both.')
  if (settings.get('baseurl')) settings.set('mirrorlist', '')
  if (settings.get('mirrorlist')) settings.set('baseurl', '')
  return settings
}

export async function manageYum(args: RepoArguments, context: StateContext): Promise<Plan> {
  const { name: id } = args
  if (!/^[\w.:$-]+$/.test(id))
    throw new MusterError('usage', `With dnf, the name must be a repository's id such as epel, and '${id}' is not.`)
  const settings = settingsOf(args)
  const comments = (args.comments ?? [])
    .flatMap((each) =>
      str(each)
        .trim()
        .split(/[\r\n]+/),
    )
    .map((line) => (line.startsWith('#') ? line : `# ${line}`))
  const file = (await filesWith(id, args.file))[0] ?? args.file ?? join(DIRECTORY, `${id}.repo`)
  function edit(lines: string[]): string[] {
    const [start, end] = sectionOf(lines, id) ?? [lines.length, lines.length]
    let section = start < end ? lines.slice(start, end) : [`[${id}]`]
    const isOnByDefault =
      start < end && settings.get('enabled') === '1' && !section.some((line) => /^enabled\s*=/.test(line))
    for (const [key, value] of settings)
      if (key !== 'enabled' || !isOnByDefault) section = withSetting(section, key, value)
    if (!section.some((line) => /^(baseurl|mirrorlist|metalink)\s*=/.test(line)))
      throw new MusterError('usage', `The repository ${id} needs a baseurl, a mirrorlist or a metalink.`)
    return lines.toSpliced(start, end - start, ...section, ...comments.filter((line) => !lines.includes(line)))
  }
  const old = await readLines(file)
  if (edit(old).join('\n') === old.join('\n')) return unchanged('The source is configured')
  return editSources(file, context, (lines) => edit(args.clean_file && file === args.file ? [] : lines))
}

export async function removeYum(id: string, context: StateContext): Promise<Plan> {
  function edit(lines: string[]): string[] {
    const [start, end] = sectionOf(lines, id) ?? []
    return start === undefined || end === undefined ? lines : edit(lines.toSpliced(start, end - start))
  }
  const plans: Plan[] = []
  for (const file of await filesWith(id)) plans.push(await editSources(file, context, edit))
  return combined(plans, 'The source is absent')
}
