import { once } from 'node:events'
import { mkdirSync, statSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { expect, test } from 'vitest'
import { connectToAgent } from '../../src/net/control/address.ts'
import { frame, readFrames } from '../../src/net/control/frames.ts'
import { scriptedAgent, temporaryDir } from '../cli/scripted-agent.ts'

async function* token() {
  yield { type: 'token', token: 'T' } as const
}

test('a private socket replaces a stale one, and is found at a path too long to bind', async () => {
  const dataDir = path.join(temporaryDir(), 'd'.repeat(150))
  mkdirSync(dataDir)
  writeFileSync(path.join(dataDir, 'control.sock'), '')
  const agent = await scriptedAgent(token, dataDir)
  expect(statSync(path.join(dataDir, 'control.sock')).mode & 0o777).toBe(0o600)
  expect((await agent.run('key', 'token')).stdout).toBe('T\n')
})

test.each([
  ['an unknown request', frame({ type: 'nonsense' })],
  ['bytes that are no CBOR', Buffer.from([0, 0, 0, 1, 0xff])],
  ['an oversized frame', Buffer.from([0xff, 0xff, 0xff, 0xff])],
])('%s gets an error, and never reaches the agent', async (_name, bytes) => {
  const agent = await scriptedAgent(token)
  const socket = await connectToAgent(agent.dataDir)
  socket.write(bytes)
  const replies = []
  for await (const reply of readFrames(socket)) replies.push(reply)
  expect(replies).toMatchObject([{ type: 'error' }])
  expect(agent.requests).toEqual([])
})

test('the agent is told when its client has gone', async () => {
  let told = false
  const agent = await scriptedAgent(async function* (_request, signal) {
    yield* token()
    await once(signal, 'abort')
    told = true
  })
  const socket = await connectToAgent(agent.dataDir)
  socket.write(frame({ type: 'status' }))
  await once(socket, 'data')
  socket.destroy()
  await expect.poll(() => told, { timeout: 30_000 }).toBe(true)
})
