// Types docs/getting-started.md into a shell, and expects the output that the page shows.
import { spawn } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { createInterface } from 'node:readline'
import { expect, onTestFinished, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'

const ROOT = path.join(import.meta.dirname, '../..')
const JID = /\d{20}/
const DONE = 'the command has ended'

/** Starts one shell, and returns a function that runs a command in it and gives what that printed. */
function openShell() {
  const shell = spawn('sh', { cwd: ROOT, detached: true, stdio: ['pipe', 'pipe', 'inherit'] })
  onTestFinished(() => {
    // The shell leads a process group, which also holds the agents that a failure has left running.
    if (shell.pid) process.kill(-shell.pid, 'SIGKILL')
  })
  const lines = createInterface(shell.stdout)[Symbol.asyncIterator]()
  shell.stdin.write('exec 2>&1\n')
  return async (command: string) => {
    shell.stdin.write(`${command}\necho ${DONE}\n`)
    let output = ''
    for (let line = await lines.next(); !line.done && line.value !== DONE; line = await lines.next()) {
      output += `${line.value}\n`
    }
    return output
  }
}

/** Blanks what differs from run to run: the fleet's id, the release, jids, times and durations. */
function steady(output: string) {
  return output.replace(/fleet \S+; muster \S+|\d{20}|\d\d:\d\d:\d\d|[\d.]+m?s\b/g, '_')
}

/** A line of three dots on the page stands for any lines. */
function pattern(shown: string) {
  const parts = steady(shown).split(/^\.\.\.\n/m)
  return new RegExp(`^${parts.map((part) => part.replace(/[^\w\s]/g, '\\$&')).join('(.*\n)*')}$`)
}

test('a newcomer who follows the page sees what it shows', async () => {
  const folder = mkdtempSync(path.join(tmpdir(), 'tour-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  const page = readFileSync(path.join(ROOT, 'docs/getting-started.md'), 'utf8')
    .replaceAll('/tmp/muster-tour', folder)
    .replaceAll('127.0.0.1:4507', await freeAddress())
    // Other tests are running from this build.
    .replace('npm run build\n', '')
  const type = openShell()
  let lastJid = ''

  async function play(command: string, shown: string) {
    if (command === 'muster status') {
      // The reader looks again until the agents have started or stopped.
      await expect
        .poll(async () => steady(await type(command)), { timeout: 60_000, interval: 300 })
        .toMatch(pattern(shown))
      return
    }
    const output = await type(command.replace(JID, lastJid))
    expect(steady(output), command).toMatch(pattern(shown))
    lastJid = JID.exec(output)?.[0] ?? lastJid
  }

  for (const [, language, body = ''] of page.matchAll(/^```(\w*)\n(.*?)^```/gms)) {
    if (language === 'yaml') writeFileSync(body.slice('# '.length, body.indexOf('\n')), body)
    else if (language === 'sh') await play(body, '')
    else {
      for (const [, command = '', shown = ''] of body.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm))
        await play(command, shown)
    }
  }
  expect(lastJid).toMatch(JID)
})
