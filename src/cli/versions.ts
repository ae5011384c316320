import os from 'node:os'
import manifest from '../../package.json' with { type: 'json' }
import { byCodeUnit } from '../base/order.ts'
import { SALT_VERSION, VERSION } from '../base/version.ts'

/** The other packages in `devDependencies` are bundled into the agent. */
const NOT_IN_THE_AGENT =
  /^(@biomejs\/.*|@types\/.*|dependency-cruiser|esbuild|fast-check|playwright-core|preact|tsx|typescript|vitest)$/

function libraries(): Record<string, string> {
  const all = Object.entries({ ...manifest.dependencies, ...manifest.devDependencies })
  return Object.fromEntries(all.filter(([name]) => !NOT_IN_THE_AGENT.test(name)).sort(([a], [b]) => byCodeUnit(a, b)))
}

export function version(): string {
  return `muster ${VERSION}`
}

export function versionsReport(): string {
  const { node, v8, openssl, uv } = process.versions
  const sections = {
    'muster Version': { muster: VERSION, 'follows Salt': SALT_VERSION },
    'Dependency Versions': { 'Node.js': node, V8: v8, OpenSSL: openssl, libuv: uv, ...libraries() },
    'System Versions': { system: os.type(), release: os.release(), machine: os.machine() },
  }
  const lines = (versions: object) => Object.entries(versions).map(([name, text]) => `${name.padStart(30)}: ${text}`)
  return Object.entries(sections)
    .map(([heading, versions]) => [`${heading}:`, ...lines(versions)].join('\n'))
    .join('\n\n')
}
