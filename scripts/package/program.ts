// The folder that every format holds: muster, LevelDB and Node.js. It runs from wherever it is put.
import { appendFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { build } from 'esbuild'
import { systemdUnit } from '../../src/cli/systemd-unit.ts'
import { licencesOf } from '../licences.js'
import { ARCHITECTURES, type Runtime } from './runtime.ts'
import { runTool } from './tool.ts'

const LEVEL = 'node_modules/classic-level'
const IN_THE_ADD_ON = { LevelDB: 'deps/leveldb/leveldb-1.20/LICENSE', Snappy: 'deps/snappy/snappy/COPYING' }

const LAUNCHER = `#!/bin/sh
self=$(readlink -f "$0")
exec "\${self%/bin/*}/node/bin/node" "\${self%/bin/*}/dist/muster.js" "$@"
`

export function addOnFor({ arch }: Runtime): string {
  return `${LEVEL}/prebuilds/${ARCHITECTURES[arch].addOn}`
}

export async function layOutProgram(folder: string, runtime: Runtime): Promise<void> {
  const at = (name: string) => path.join(folder, name)
  for (const name of ['dist', 'docs', 'README.md']) cpSync(name, at(name), { recursive: true })
  cpSync(runtime.binary, at('node/bin/node'))
  cpSync(runtime.licence, at('node/LICENSE'), { dereference: true })
  mkdirSync(at('bin'))
  writeFileSync(at('bin/muster'), LAUNCHER, { mode: 0o755 })

  // One file in place of a dozen packages. It looks for its binary in `prebuilds` beside itself.
  const { metafile } = await build({
    entryPoints: ['node_modules/level/index.js'],
    outfile: at('node_modules/level/index.js'),
    bundle: true,
    platform: 'node',
    target: 'node20',
    metafile: true,
    logLevel: 'warning',
  })
  writeFileSync(at('node_modules/level/package.json'), '{ "name": "level", "main": "index.js" }\n')
  cpSync(addOnFor(runtime), at(`node_modules/level/prebuilds/${ARCHITECTURES[runtime.arch].addOn}`))
  const licences = at('node_modules/level/LICENSES.txt')
  writeFileSync(licences, licencesOf([metafile]))
  for (const [name, file] of Object.entries(IN_THE_ADD_ON))
    appendFileSync(licences, `\n${name}\n\n${readFileSync(path.join(LEVEL, file), 'utf8')}`)

  // The checkout's modes come from its owner's umask.
  runTool('chmod', ['-R', 'u=rwX,go=rX', folder])
}

/** The unit of a program that is installed in `home`. */
export function unitFor(home: string): string {
  return systemdUnit({ node: `${home}/node/bin/node`, dist: `${home}/dist`, modules: `${home}/node_modules` })
}
