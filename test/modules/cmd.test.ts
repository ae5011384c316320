import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { limits } from '../../src/base/limits.ts'
import { call, minion } from './minion.ts'

/** A zombie has ended, though nothing may have collected it yet. */
function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0)
    return !existsSync('/proc') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

test('output over 1 MiB comes back whole', async () => {
  expect(await minion().value('cmd.run', 'head -c 2000000 /dev/zero | tr "\\0" x')).toBe('x'.repeat(2_000_000))
})

test('output past what a report holds comes back whole, and is searched and streamed to its end', async () => {
  const size = limits.resultMaxBytes + 3000
  const streamed: string[] = []
  const command = call('cmd.run', `yes é | head -c ${size}; echo fine; exit 1`, 'success_stdout=[fine]')
  const { value, failure } = await minion().execute(command, { output: (text) => void streamed.push(text) })
  expect(failure).toBeNull()
  expect(value === `${'é\n'.repeat(size / 3)}fine`).toBe(true)
  expect(streamed.join('') === `${value}\n`).toBe(true)
})

test('a time-out also ends children that left the group, lost their parent or emptied their environment', async () => {
  const stray = (how: string, output = '') => `(${how} sh -c 'echo $$ >&3; exec sleep 600 3>&-' 3>&1 ${output} &);`
  const strays = [stray('setsid', '>/dev/null 2>&1'), stray('env -i setsid'), stray('env -i', '>/dev/null 2>&1')]
  const { value } = await minion().run('cmd.run', `${strays.join('')} sleep 600`, 'timeout=2')
  const pids = String(value).match(/^\d+$/gm)?.map(Number)
  expect(pids?.map(isAlive)).toEqual([false, false, false])
})

test('what a command starts to clean up after its time-out is given the grace', async () => {
  const line = "trap 'sleep 0.3 && echo tidied; exit' TERM; sleep 600 & wait"
  expect((await minion().run('cmd.run_stdout', line, 'timeout=2')).value).toBe('tidied')
})

test('output that is not UTF-8 keeps its bytes', async () => {
  const { value } = minion()
  expect(await value('cmd.run', "printf 'a\\377b\\n'")).toEqual(Uint8Array.of(97, 255, 98))
  expect(await value('cmd.run', "printf '\\351'", 'output_encoding=latin-1')).toBe('é')
})

test('a command with children that times out ends whole, and keeps its output', async () => {
  const { value, failure } = await minion().run('cmd.run', 'sleep 600 & echo $!; wait', 'timeout=1')
  expect(failure).toBe('the command timed out after 1s')
  await expect.poll(() => isAlive(Number(/^\d+/.exec(String(value))?.[0]))).toBe(false)
  expect(value).toMatch(/^\d+\n\[muster: the command timed out/)
})

test('a command with children that is killed ends whole, even one that ignores SIGTERM', async () => {
  const stop = new AbortController()
  const command = call('cmd.run', '(trap "" TERM; sh -c \'echo $$; exec sleep 600\') & wait')
  const { value } = await minion().execute(command, { signal: stop.signal, output: () => stop.abort() })
  expect(value).toMatch(/^\d+\n\[muster: the command was stopped/)
  await expect.poll(() => isAlive(Number.parseInt(String(value), 10))).toBe(false)
})

test('a daemon that keeps the pipes neither hangs the job nor dies with it', async () => {
  const pid = Number(await minion().value('cmd.run', 'sleep 600 & echo $!'))
  onTestFinished(() => void process.kill(pid))
  expect(isAlive(pid)).toBe(true)
})

test('a password in an argument is in no log and no reason', async () => {
  const { failure, logged } = minion()
  expect(`${await failure('cmd.run', 'echo hunter2; false', 'env={P: hunter2}')}${logged}`).not.toContain('hunter2')
})

test('stdout and stderr keep their order, and open as devices', async () => {
  const { value } = minion()
  expect(await value('cmd.run', 'echo a; echo b >/dev/stderr; echo c >/dev/stdout')).toBe('a\nb\nc')
  expect(await value('cmd.run', 'cat /dev/stdin', 'stdin=a\\nb')).toBe('a\nb')
})

test('run_all gives the parts, and a signal as a negative retcode', async () => {
  const { run } = minion()
  expect(await run('cmd.run_all', 'echo o; echo e >&2; exit 7')).toMatchObject({
    retcode: 7,
    value: { retcode: 7, stdout: 'o', stderr: 'e' },
  })
  expect(await run('cmd.run_all', 'kill -9 $$')).toMatchObject({ retcode: -9 })
  expect(await run('cmd.run_all', 'exit 3', 'success_retcodes=[3]')).toMatchObject({
    value: { retcode: 0 },
    failure: null,
  })
  expect(await run('cmd.retcode', 'exit 3', 'ignore_retcode=True')).toMatchObject({ value: 3, failure: null })
})

test('cwd, env, umask and python_shell shape the command', async () => {
  const { value } = minion()
  expect(await value('cmd.run', 'pwd; echo $N; umask', 'cwd=/usr', 'env=[{N: 1}]', 'umask=027')).toBe('/usr\n1\n0027')
  expect(await value('cmd.run', "echo '$a  b' | c", 'python_shell=False')).toBe('$a  b | c')
})

test('a background command returns at once and goes on', async () => {
  const { value, dir } = minion()
  expect(await value('cmd.run_bg', 'touch done', `cwd=${dir}`)).toEqual({ pid: expect.any(Number) })
  await expect.poll(() => existsSync(join(dir, 'done')), { timeout: 30_000 }).toBe(true)
})

test('bad input names its cause', async () => {
  const { failure } = minion()
  expect(await failure('cmd.run', 'pwd', 'cwd=/no/such')).toContain("'/no/such' is not a directory")
  expect(await failure('cmd.run', 'id', 'runas=no-such-user')).toContain("User 'no-such-user' does not exist")
  expect(await failure('cmd.run', 'no-such-xyz', 'python_shell=False')).toBe(
    "Cannot run 'no-such-xyz': there is no such program.",
  )
})

test("a command gets the agent's environment, and nothing of an earlier command's", async () => {
  const { value } = minion()
  expect(await value('cmd.run', 'echo "$PATH $N"', 'env={N: 1}', 'prepend_path=/first')).toBe(
    `/first:${process.env.PATH} 1`,
  )
  expect(await value('cmd.run', 'echo "$PATH$N"')).toBe(process.env.PATH)
})

test.each([
  ['echo \0', 'env={N: 1}'],
  ['true', 'env={"N\\0": 1}'],
  ['true', 'env={N: "\\0"}'],
])('a NUL is refused: %j %j', async (...words) => {
  expect((await minion().run('cmd.run', ...words)).failure).toContain('cannot hold a NUL character')
})
