// Reads the top files, and picks what they give this host.

import { messageOf } from '../../base/errors.ts'
import type { StateSettings } from '../../config/states.ts'
import { TARGET_TYPES } from '../../protocol/job.ts'
import { type Source, slsVariables } from '../../render/context.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { isDict, type Value } from '../../value/value.ts'
import { matchesHost } from '../matching.ts'
import type { Session } from '../session.ts'
import { isNameInTop } from './names.ts'
import { expandName, faultAt, findSls, missingSls } from './sls.ts'

export interface Wanted {
  env: string
  /** May be a glob. */
  name: string
  /** Set by `ignore_missing`. */
  optional?: boolean
}

export interface TopOptions {
  file: string
  merging: StateSettings['topMerging']
  envOrder: string[]
  defaultTop: string
}

/** One target of a top file, with what stands under it. */
interface Rule {
  source: Source
  env: string
  target: string
  items: Value[]
}

/** Null if there is no top file at all. */
export async function readTop(session: Session, options: TopOptions): Promise<Wanted[] | null> {
  const known = await session.tree.environments()
  const ordered = options.envOrder.length > 0 ? options.envOrder.filter((env) => known.includes(env)) : known
  const envs = session.saltenv === null ? ordered : [session.saltenv]
  const tops = new Map<string, Rule[]>()
  for (const env of envs) {
    const text = await session.text(env, options.file)
    if (text !== null) tops.set(env, await rulesOf(session, env, { file: options.file, text }, new Set()))
  }
  if (tops.size === 0) return null

  const wanted = new Map<string, Wanted>()
  const rules = combine(tops, envs, options).filter(({ env }) => env === (session.saltenv ?? env))
  const order = (rule: Rule) => Number(str(optionOf(rule, 'order') ?? 0n)) || 0
  for (const rule of rules.sort((a, b) => order(a) - order(b))) {
    if (await applies(rule, session)) for (const each of namesOf(rule)) wanted.set(`${each.env}:${each.name}`, each)
  }
  return [...wanted.values()]
}

async function rulesOf(session: Session, env: string, source: Source, seen: Set<string>): Promise<Rule[]> {
  if (seen.has(source.file)) return []
  seen.add(source.file)
  const top =
    (await session.render(source, env, slsVariables('', source.file), { isName: isNameInTop })) ??
    new Map<Value, Value>()
  if (!isDict(top)) throw faultAt(source, '', 'a top file must map environments to targets')
  const rules: Rule[] = []
  for (const [section, targets] of top) {
    if (section === 'include' || targets === null) continue
    if (!isDict(targets)) throw faultAt(source, str(section), `'${str(section)}' must map targets to lists`)
    for (const [target, items] of targets)
      rules.push({ source, env: str(section), target: str(target), items: [items ?? []].flat() })
  }
  for (const pattern of [top.get('include') ?? []].flat()) {
    for (const name of await expandName(session, env, str(pattern))) {
      const included = await findSls(session, env, name)
      if (!included) throw faultAt(source, str(pattern), missingSls(name, env).message)
      rules.push(...(await rulesOf(session, env, included, seen)))
    }
  }
  return rules
}

function combine(tops: Map<string, Rule[]>, envs: string[], { merging, defaultTop }: TopOptions): Rule[] {
  const section = (top: string, env: string) => (tops.get(top) ?? []).filter((rule) => rule.env === env)
  switch (merging) {
    case 'merge_all':
      return [...tops.values()].flat()
    case 'same':
      return envs.flatMap((env) => section(tops.has(env) ? env : defaultTop, env))
    case 'merge':
      // The top file of base applies to every environment. Another applies only to its own, if base leaves it out.
      return [
        ...(tops.get('base') ?? []),
        ...envs.flatMap((env) => (section('base', env).length > 0 ? [] : section(env, env))),
      ]
  }
}

const RULE_OPTIONS = new Set<Value>(['match', 'order', 'ignore_missing'])

function optionOf({ items }: Rule, key: string): Value | undefined {
  return items
    .filter(isDict)
    .find((item) => item.has(key))
    ?.get(key)
}

async function applies(rule: Rule, session: Session): Promise<boolean> {
  const written = optionOf(rule, 'match') ?? 'compound'
  const type = TARGET_TYPES.find((each) => each === written)
  if (!type) throw faultAt(rule.source, str(written), `match must be one of ${TARGET_TYPES.join(', ')}`)
  const target = { type, expression: rule.target, delimiter: ':' }
  return matchesHost(target, session.host, async () => session.pillar).catch((error) => {
    throw faultAt(rule.source, rule.target, messageOf(error))
  })
}

function namesOf(rule: Rule): Wanted[] {
  const optional = isTruthy(optionOf(rule, 'ignore_missing'))
  return rule.items.flatMap((item): Wanted[] => {
    if (!isDict(item)) return [{ env: rule.env, name: str(item), optional }]
    const elsewhere = [...item].filter(([key]) => !RULE_OPTIONS.has(key))
    return elsewhere.map(([env, name]) => ({ env: str(env), name: str(name), optional }))
  })
}
