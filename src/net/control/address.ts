// How a client finds an agent: from the config directory to the data directory, and from there to the socket.
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import net from 'node:net'
import path from 'node:path'
import { configuredDataDir, defaultDataDir } from '../../config/directories.ts'

/** On Windows this is a plain file that holds the name of the agent's pipe. */
export const SOCKET_NAME = 'control.sock'

/** The limit of macOS, which is the lowest. A longer socket path is silently truncated. */
const SOCKET_PATH_MAX_BYTES = 103

/** Where an agent with `--data-dir` records that path. The second file is for a read-only config directory. */
export function pointerFiles(configDir: string): string[] {
  return [path.join(configDir, '.data-dir'), path.join(defaultDataDir(configDir), '.data-dir')]
}

export async function findDataDir(configDir: string): Promise<string> {
  for (const file of pointerFiles(configDir)) {
    const [owner, dataDir] = readPointer(file)
    if (dataDir && (owner === configDir || path.dirname(file) === configDir)) return dataDir
  }
  return configuredDataDir(configDir)
}

/** The config directory that the pointer is for, then the data directory. */
export function readPointer(file: string): string[] {
  try {
    return readFileSync(file, 'utf8').split('\n')
  } catch {
    // No pointer is the usual case. One that this user may not read belongs to an agent that would refuse it anyway.
    return []
  }
}

/** Lends `use` a path to the socket that is short enough to bind or connect, through a symbolic link if need be. */
export async function withSocketPath<T>(dataDir: string, name: string, use: (file: string) => Promise<T>): Promise<T> {
  const file = path.join(dataDir, name)
  if (Buffer.byteLength(file) <= SOCKET_PATH_MAX_BYTES) return use(file)
  // Not TMPDIR, which may be as deep as the data directory.
  const folder = mkdtempSync('/tmp/muster-')
  try {
    symlinkSync(path.resolve(dataDir), path.join(folder, 'data'))
    return await use(path.join(folder, 'data', name))
  } finally {
    rmSync(folder, { recursive: true })
  }
}

export async function connectToAgent(dataDir: string): Promise<net.Socket> {
  const connect = async (address: string) => {
    const socket = net.connect({ path: address })
    await once(socket, 'connect')
    return socket
  }
  if (process.platform === 'win32') return connect(readFileSync(path.join(dataDir, SOCKET_NAME), 'utf8'))
  return withSocketPath(dataDir, SOCKET_NAME, connect)
}
