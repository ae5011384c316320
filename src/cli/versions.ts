import os from 'node:os'
import manifest from '../../package.json' with { type: 'json' }
import { SALT_VERSION, VERSION } from '../core/version.ts'

export function version(): string {
  return `muster ${VERSION}`
}

export function versionsReport(): string {
  const { node, v8, openssl, uv } = process.versions
  const sections = {
    'muster Version': { muster: VERSION, 'follows Salt': SALT_VERSION },
    'Dependency Versions': { 'Node.js': node, V8: v8, OpenSSL: openssl, libuv: uv, ...manifest.dependencies },
    'System Versions': { system: os.type(), release: os.release(), machine: os.machine() },
  }
  const lines = (versions: object) => Object.entries(versions).map(([name, text]) => `${name.padStart(30)}: ${text}`)
  return Object.entries(sections)
    .map(([heading, versions]) => [`${heading}:`, ...lines(versions)].join('\n'))
    .join('\n\n')
}
