import { readFileSync } from 'node:fs'
import { load } from 'js-yaml'
import { split } from 'shlex'
import * as v from 'valibot'
import { MusterError, messageOf } from '../../../src/base/errors.ts'
import { globToRegExp } from '../../../src/base/glob.ts'
import { SourceError } from '../../../src/render/source-error.ts'
import { loadYaml } from '../../../src/render/yaml-load.ts'
import { parseYaml, Unquoted, YamlNode, type YamlTree } from '../../../src/render/yaml-syntax.ts'
import { type HostSpec, type Scenario, ScenarioFile, type Step } from './schema.ts'
import { cloneName, minionIds, parentsOf } from './topology.ts'

type Fault = [path: unknown[], reason: string]

/** With `quick`, each `quick:` takes the place of the size or time beside it. */
export function loadScenario(file: string, quick = false): Scenario {
  let text: string
  try {
    text = readFileSync(file, 'utf8')
  } catch (error) {
    throw new MusterError('usage', `cannot read the scenario: ${messageOf(error)}`)
  }
  return parseScenario(text, file, quick)
}

/** Throws a `SourceError`, which names the file and the line. */
export function parseScenario(text: string, file: string, quick = false): Scenario {
  // This reader names the line of a fault in the syntax, and of a key that is given twice.
  loadYaml(text, file)
  const tree = parseYaml({ file, text })
  const refuse = ([path, reason]: Fault): SourceError => new SourceError({ file, text }, lineAt(tree, path), reason)
  const parsed = v.safeParse(ScenarioFile, load(text), { abortEarly: true })
  if (!parsed.success) throw refuse(describe(parsed.issues[0]))

  const { name, hosts, timeline } = parsed.output
  const lines = text.split('\n')
  const scenario: Scenario = {
    name,
    file,
    hosts: new Map(Object.entries(hosts).map(([id, host]) => [id, { ...host, crowd: sizeOf(host, quick) }])),
    timeline: timeline.map((step, at) => {
      const line = lineAt(tree, ['timeline', at])
      return { step: quick ? shortened(step) : step, line, text: lines[line - 1]?.replace(/^[\s-]*/, '') ?? step.verb }
    }),
  }
  const [fault] = [...hostFaults(scenario), ...timelineFaults(scenario)]
  if (fault) throw refuse(fault)
  return scenario
}

function sizeOf(host: HostSpec, quick: boolean): number | undefined {
  return quick && host.crowd ? (host.quick ?? host.crowd) : host.crowd
}

function shortened(step: Step): Step {
  if (step.verb === 'wait') return { ...step, subject: step.quick ?? step.subject }
  return step.verb === 'idle' ? { ...step, after: step.quick ?? step.after } : step
}

function describe(issue: v.BaseIssue<unknown>): Fault {
  const path = issue.path?.map(({ key }) => key) ?? []
  const key = path.findLast((part) => typeof part === 'string' && part !== 'subject' && part !== 'verb')
  if (issue.type === 'strict_object' && issue.expected === 'never') return [path, `'${key}' is not a key here`]
  if (issue.type === 'strict_object' && issue.input === undefined && key) return [path, `'${key}' is missing`]
  const message = issue.message.replace(/^Invalid \w+: Expected/, 'expected')
  return [path, key && key !== 'timeline' ? `${key}: ${message}` : message]
}

/** The line of the last part of the path that the file has. */
function lineAt(tree: YamlTree, path: unknown[]): number {
  const contentOf = (node: unknown): unknown => (node instanceof YamlNode ? node.content : node)
  const spelling = (node: unknown): unknown => (node instanceof Unquoted ? node.text : node)
  let line = 1
  let node = contentOf(tree.root)
  for (const part of path) {
    if (typeof node !== 'object' || node === null) break
    const found = Object.entries(node).find(([key]) =>
      Array.isArray(node) ? key === String(part) : spelling(contentOf(tree.key(key))) === part,
    )
    if (!found) break
    const marker = Array.isArray(node) ? found[1] : tree.key(found[0])
    if (marker instanceof YamlNode) line = marker.line
    node = contentOf(found[1])
  }
  return line
}

function* hostFaults({ hosts }: Scenario): Iterable<Fault> {
  const [founder] = hosts.values()
  if (founder?.role !== 'master' || founder.site || founder.join) {
    yield [['hosts'], 'the first host founds the fleet: give it role: master, and no site or join']
  }
  const ids = new Set(hosts.keys())
  for (const [name, host] of hosts) {
    const at = (key: string): unknown[] => ['hosts', name, key]
    for (const parent of parentsOf(name, hosts)) {
      const role = hosts.get(parent)?.role ?? 'minion'
      if (role === 'minion' || parent === name) yield [at('join'), `'${parent}' is no other master or relay in hosts`]
    }
    if (host.crowd === undefined) continue
    if (host.role !== 'minion') yield [at('crowd'), 'only minions come in crowds']
    if (Object.keys(host.config).length > 0) yield [at('config'), 'a crowd takes no config']
    for (const id of minionIds(name, host)) {
      if (ids.has(id)) yield [at('crowd'), `two hosts would have the id ${id}`]
      ids.add(id)
    }
  }
}

function* timelineFaults(scenario: Scenario): Iterable<Fault> {
  const hosts = new Map(scenario.hosts)
  const ids = [...hosts].flatMap(([name, host]) => minionIds(name, host))
  const jobs = new Set<string>()
  for (const [index, { step }] of scenario.timeline.entries()) {
    const reasons = [...stepFaults(step, hosts, jobs, ids)]
    for (const [key, reason] of reasons) yield [['timeline', index, ...key], reason]
    if (step.verb === 'job') jobs.add(step.subject)
    for (const name of step.verb === 'clone' ? step.subject : []) {
      const original = hosts.get(name)
      if (original) hosts.set(cloneName(name), original)
    }
  }
}

function* stepFaults(step: Step, hosts: Map<string, HostSpec>, jobs: Set<string>, ids: string[]): Iterable<Fault> {
  const subjects = Array.isArray(step.subject) ? step.subject : []
  const on = 'on' in step && step.on ? [step.on] : []
  for (const name of [...subjects, ...on, ...(('from' in step && step.from) || [])]) {
    if (!hosts.has(name)) yield [[], `'${name}' is not in hosts, which has ${[...hosts.keys()].join(', ')}`]
  }
  for (const name of ['fill', 'clone', 'links'].includes(step.verb) ? [step.subject].flat().map(String) : on) {
    const host = hosts.get(name)
    if (!host || host.crowd) yield [[], `'${name}' is no single host in hosts`]
    else if (step.verb === 'fill' && host.role === 'relay')
      yield [[], 'a relay stores no jobs; fill a master or a minion']
    else if (step.verb === 'job' && host.role !== 'master') yield [['on'], `'${name}' is no master`]
  }
  if (step.verb === 'job' && jobs.has(step.subject)) yield [[], `there is a job '${step.subject}' already`]
  const named = step.verb === 'muster' ? [...step.subject.matchAll(JOB_REFERENCE)].map(([, job = '']) => job) : []
  for (const job of step.verb === 'expect' || step.verb === 'release' ? [step.subject] : named) {
    if (!jobs.has(job)) yield [[], `no earlier step submits a job '${job}'`]
  }
  try {
    if (step.verb === 'muster' || step.verb === 'job') split(step.verb === 'job' ? step.options : step.subject)
  } catch (error) {
    yield [[], messageOf(error)]
  }
  if (step.verb !== 'expect') return
  for (const key of ['outcomes', 'reasons', 'output', 'runs'] as const) {
    for (const glob of Object.keys(step[key])) {
      if (!ids.some((id) => globToRegExp(glob).test(id))) yield [[key, glob], `'${glob}' matches no minion`]
    }
  }
}

/** In a `muster` step, `{NAME}` stands for that job's jid. */
export const JOB_REFERENCE = /\{([a-z][a-z\d-]*)\}/g
