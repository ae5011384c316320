// The built CLI against a real control socket, with a script in the place of the fleet.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { onTestFinished } from 'vitest'
import { defaultSettings } from '../../src/config/settings.ts'
import type { Control, Request } from '../../src/features/control.ts'
import { catalog } from '../../src/features/list.ts'
import { createLogger } from '../../src/logging/logger.ts'
import { serveControl } from '../../src/net/control/socket.ts'
import { Dispatcher } from '../../src/node/dispatcher.ts'
import { OWNER } from '../../src/protocol/control/caller.ts'

export function temporaryDir(): string {
  const dir = mkdtempSync(path.join(tmpdir(), 'muster-cli-'))
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }))
  return dir
}

export function muster(argv: string[], input = '') {
  const { NODE_EXTRA_CA_CERTS: _slowToLoad, ...env } = process.env
  const child = spawn(process.execPath, ['dist/muster.js', ...argv], { env })
  onTestFinished(() => void child.kill('SIGKILL'))
  const seen = { stdout: '', stderr: '' }
  child.stdout.setEncoding('utf8').on('data', (text) => (seen.stdout += text))
  child.stderr.setEncoding('utf8').on('data', (text) => (seen.stderr += text))
  child.stdin.on('error', () => {}).end(input)
  return { child, seen, done: once(child, 'close').then(([status]) => ({ status, ...seen })) }
}

export async function scriptedAgent(script: Control, dataDir = temporaryDir()) {
  const configDir = temporaryDir()
  const requests: Request[] = []
  const host = (request: Request, { signal }) => {
    requests.push(request)
    return script(request, signal)
  }
  // Each request passes its real schema and rule.
  const scripted = [...catalog.requests].map(
    ([type, load]) => [type, async () => ({ ...(await load()), host })] as const,
  )
  const dispatcher = new Dispatcher(() => ({}), { catalog: { requests: new Map(scripted) }, requests: new Map() })
  const control = (request, signal) => dispatcher.serve(request, signal, OWNER)
  const server = await serveControl(defaultSettings({ configDir, dataDir, id: 'm' }), control, createLogger('silent'))
  onTestFinished(() => server.close())
  const start = (argv: string[], input?: string) => muster(['-c', configDir, ...argv], input)
  return { server, dataDir, requests, start, run: (...argv: string[]) => start(argv).done }
}
