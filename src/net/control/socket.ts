// The agent's end of the control socket: one request a connection, its replies, then an ending.

import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { chmod, rename, rm, writeFile } from 'node:fs/promises'
import net from 'node:net'
import path from 'node:path'
import * as v from 'valibot'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Log } from '../../base/log.ts'
import { configuredDataDir } from '../../config/directories.ts'
import type { Settings } from '../../config/settings.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import type { FleetReply } from '../../protocol/control/fleet-requests.ts'
import { inParts } from '../../protocol/control/large-returns.ts'
import type { Ending, Tagged, Transport } from '../../protocol/control/rpc.ts'
import { checkRequest, isTagged } from '../../protocol/control/rpc.ts'
import { connectToAgent, findDataDir, pointerFiles, readPointer, SOCKET_NAME, withSocketPath } from './address.ts'
import { frame, readFrames } from './frames.ts'

export interface Listener {
  server: net.Server
  close(): Promise<void>
}

/** The caller holds the data directory's lock, so a socket that is already there is a dead agent's. */
export async function serveControl(settings: Settings, control: Transport, log: Log): Promise<Listener> {
  try {
    await leavePointer(settings, log)
    return await listenForClients(settings.dataDir, 0o600, log, (socket) => void serveClient(socket, control, log))
  } catch (error) {
    if (error instanceof MusterError) throw error
    throw new MusterError('unavailable', `cannot open the control socket in ${settings.dataDir}: ${messageOf(error)}`)
  }
}

export async function listenForClients(
  dir: string,
  mode: number,
  log: Log,
  accept: (socket: net.Socket) => void,
): Promise<Listener> {
  const clients = new Set<net.Socket>()
  const server = net.createServer((socket) => {
    clients.add(socket)
    socket.once('close', () => clients.delete(socket))
    accept(socket)
  })
  try {
    await listen(server, dir, mode)
  } catch (error) {
    server.close()
    throw error
  }
  server.on('error', (error) => log.warn({ error: messageOf(error) }, 'cannot accept a control connection'))
  return {
    server,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve))
      for (const socket of clients) socket.destroy()
      await closed
      await rm(path.join(dir, SOCKET_NAME), { force: true })
    },
  }
}

async function listen(server: net.Server, dataDir: string, mode: number): Promise<void> {
  const file = path.join(dataDir, SOCKET_NAME)
  const bind = (address: string) => once(server.listen({ path: address }), 'listening')
  if (process.platform === 'win32') {
    // Only its owner and administrators may write to a pipe. A random name keeps others from taking it first.
    const pipe = `\\\\.\\pipe\\muster-${randomBytes(16).toString('hex')}`
    await bind(pipe)
    return writeFile(file, pipe, { mode: 0o600 })
  }
  // The socket is renamed into place only once it has its mode and listens.
  const draft = `.${randomBytes(5).toString('hex')}`
  await withSocketPath(dataDir, draft, bind)
  await chmod(path.join(dataDir, draft), mode)
  await rename(path.join(dataDir, draft), file)
}

/** Lets `muster -c DIR` find this agent. Of two agents on one config directory a master wins, else the first. */
async function leavePointer({ configDir, dataDir, roles }: Settings, log: Log): Promise<void> {
  const current = await findDataDir(configDir)
  if (current === dataDir) return
  const fields = { configDir, dataDir }
  if (!roles.includes('master') && (await answers(current))) {
    return log.warn(
      fields,
      'another agent answers for this config directory: give commands --data-dir to reach this one',
    )
  }
  const configured = await configuredDataDir(configDir)
  for (const file of pointerFiles(configDir)) {
    try {
      if (dataDir !== configured) {
        await makeDirectories(path.dirname(file), 0o700)
        return await writeFile(file, `${configDir}\n${dataDir}\n`)
      }
      if (readPointer(file)[1] === current) await rm(file)
    } catch (error) {
      log.debug({ file, error: messageOf(error) }, 'cannot record the data directory')
    }
  }
  if ((await findDataDir(configDir)) !== dataDir) {
    log.warn(fields, 'cannot record where the data directory is: give commands --data-dir, or set data_dir')
  }
}

async function answers(dataDir: string): Promise<boolean> {
  const socket = await connectToAgent(dataDir).catch(() => null)
  socket?.destroy()
  return socket !== null
}

export async function serveClient(
  socket: net.Socket,
  control: Transport,
  log: Log,
  requestMaxBytes?: number,
): Promise<void> {
  const gone = new AbortController()
  socket.once('close', () => gone.abort())
  socket.on('error', () => socket.destroy())
  let ending: Ending = { type: 'end' }
  try {
    const request = await readRequest(socket, requestMaxBytes)
    if (!request) return
    for await (const reply of inParts(control<FleetReply>(request, gone.signal), limits.controlFrameMaxBytes / 2)) {
      if (gone.signal.aborted) return
      if (!socket.write(frame(reply))) await once(socket, 'drain', { signal: gone.signal })
    }
  } catch (error) {
    if (socket.destroyed) return
    if (error instanceof MusterError) {
      ending = { type: 'error', kind: error.kind, message: error.message }
    } else {
      log.error({ error: error instanceof Error ? error.stack : String(error) }, 'a control request failed')
      ending = { type: 'error', kind: 'failed', message: `the agent failed: ${messageOf(error)}. Its log has more.` }
    }
  }
  // A client that never closes its end must not keep its place among the connections.
  socket.end(frame(ending), () => socket.destroy())
}

/** Undefined if the client left without asking. */
async function readRequest(socket: net.Socket, maxBytes: number | undefined): Promise<Tagged | undefined> {
  const deadline = setTimeout(() => socket.destroy(), limits.controlRequestMs)
  try {
    for await (const message of readFrames(socket.iterator({ destroyOnReturn: false }), maxBytes))
      return checkRequest(v.custom<Tagged>(isTagged), message)
    return undefined
  } catch (error) {
    throw error instanceof MusterError ? error : new MusterError('usage', 'the request is not CBOR.')
  } finally {
    clearTimeout(deadline)
    // Only a socket that is being read notices that its client has gone.
    socket.resume()
  }
}
