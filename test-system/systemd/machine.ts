// Within the virtual machine: its systemd, and the agent that runs there as the service `muster`.
import assert from 'node:assert/strict'
import { execSync } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { connect } from 'muster'

if (!readFileSync('/proc/cmdline', 'utf8').includes('systemd.unit=trial.service'))
  throw new Error('These tests change their host. Start them with test-system/systemd/run.')

const PATIENCE_S = 600

export const sh = (command: string) => execSync(command, { encoding: 'utf8', stdio: 'pipe' }).trim()
export const property = (unit: string, key: string) => sh(`systemctl show --value -p ${key} ${unit}`)
export const read = (path: string) => readFileSync(path, 'utf8')

export function write(path: string, text: string, mode = 0o644): void {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text, { mode })
}

export async function until(what: string, holds: () => unknown): Promise<void> {
  let fault: unknown
  for (const end = Date.now() + PATIENCE_S * 1000; Date.now() < end; await setTimeout(1000)) {
    try {
      if (await holds()) return
    } catch (error) {
      fault = error
    }
  }
  assert.fail(`gave up waiting for ${what}: ${fault}`)
}

const master = connect({ configDir: '/etc/muster' })

export const submit = (fun: string, ...arg: string[]) => master.submit({ tgt: 'web1', fun, arg, timeout: PATIENCE_S })

export async function targetOf(job: Awaited<ReturnType<typeof submit>>) {
  for await (const target of job) return target
  assert.fail('the job has no target')
}

/** The return of a function that must succeed. */
export async function call(fun: string, ...arg: string[]) {
  const target = await targetOf(await submit(fun, ...arg))
  assert.equal(target.outcome, 'ok', JSON.stringify(target))
  return target.return
}

export const agentAnswers = () => until('the agent to answer', () => call('test.ping'))

let trees = 0

/** `expected` has each state's id, then `*` if it changes something, `?` if it would, and `!` if it fails. Gives the comments. */
export async function applies(sls: string, expected: string, ...arg: string[]): Promise<string> {
  write(`/srv/salt/case${++trees}.sls`, sls)
  const target = await targetOf(await submit('state.apply', `case${trees}`, ...arg))
  const results = Object.values(target.return ?? {}).sort((a, b) => a.__run_num__ - b.__run_num__)
  const mark = ({ result, changes = {} }) =>
    result === null ? '?' : !result ? '!' : Object.keys(changes).length > 0 ? '*' : ''
  const [marks, comments] = [results.map((each) => each.__id__ + mark(each)), results.map((each) => each.comment)]
  assert.equal(marks.join(' '), expected, `${marks.join(' ')}\n${comments.join('\n') || JSON.stringify(target)}`)
  return comments.join('\n')
}
