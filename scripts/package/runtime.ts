// The Node.js that the packages carry.
import { existsSync, realpathSync } from 'node:fs'
import path from 'node:path'
import manifest from '../../package.json' with { type: 'json' }
import { MusterError } from '../../src/base/errors.ts'
import { runTool } from './tool.ts'

export const ARCHITECTURES = {
  x64: { deb: 'amd64', rpm: 'x86_64', addOn: 'linux-x64/classic-level.node' },
  arm64: { deb: 'arm64', rpm: 'aarch64', addOn: 'linux-arm64/classic-level.armv8.node' },
}

export interface Runtime {
  binary: string
  licence: string
  version: string
  arch: keyof typeof ARCHITECTURES
}

/** From the folder above `bin`: as in the archives of nodejs.org, then as in system packages. */
const LICENCE_PLACES = [
  'LICENSE',
  'share/doc/node/LICENSE',
  'share/doc/nodejs/LICENSE',
  'share/licenses/nodejs/LICENSE',
]

export function findRuntime(given: string, givenLicence: string | undefined): Runtime {
  const facts = runTool(given, ['-p', '[process.platform, process.arch, process.versions.node].join()'])
  const [platform, arch, version = ''] = facts.trim().split(',')
  if (platform !== 'linux' || (arch !== 'x64' && arch !== 'arm64')) {
    throw new MusterError('failed', `${given} is not a Node.js for Linux on x64 or arm64.`)
  }
  if (Number.parseInt(version, 10) < Number(manifest.engines.node.replace('>=', ''))) {
    throw new MusterError('failed', `${given} is Node.js ${version}, and muster needs ${manifest.engines.node}.`)
  }
  const binary = realpathSync(runTool(given, ['-p', 'process.execPath']).trim())
  const places = givenLicence ? [givenLicence] : LICENCE_PLACES.map((place) => path.resolve(binary, '../..', place))
  const licence = places.find((place) => existsSync(place))
  if (!licence) {
    throw new MusterError('failed', `the licence of ${binary} is not at ${places[0]}. Give --node-licence FILE.`)
  }
  return { binary, licence, version, arch }
}
