// `npm run package`: a .deb, an .rpm and an archive of the built muster, each with its own Node.js.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import yargs from 'yargs'
import { MusterError, messageOf } from '../../src/base/errors.ts'
import { FORMATS } from './formats.ts'
import { needsOf } from './needs.ts'
import { addOnFor, layOutProgram } from './program.ts'
import { findRuntime } from './runtime.ts'

const ALL = ['deb', 'rpm', 'tar'] as const
const text = { type: 'string', requiresArg: true } as const

const options = yargs(process.argv.slice(2))
  .scriptName('npm run package --')
  .options({
    format: { ...text, array: true, choices: ALL, default: ALL, describe: 'What to build' },
    node: { ...text, default: process.execPath, describe: 'The Node.js to carry' },
    'node-licence': { ...text, describe: 'Its licence, if that is not beside it' },
    release: { ...text, default: '1', describe: "The packages' own revision of this version" },
    out: { ...text, default: 'packages', describe: 'The folder to write to' },
  })
  .version(false)
  .strict()
  .parseSync()

process.umask(0o022)
const work = mkdtempSync(path.join(tmpdir(), 'muster-package-'))
try {
  const { release } = options
  if (!/^\d[a-z\d.]*$/i.test(release)) {
    throw new MusterError('usage', `--release: '${release}' is not a digit followed by digits, letters and dots.`)
  }
  const runtime = findRuntime(options.node, options['node-licence'])
  const needs = needsOf([runtime.binary, addOnFor(runtime)])
  const program = path.join(work, 'program')
  await layOutProgram(program, runtime)
  const out = path.resolve(options.out)
  mkdirSync(out, { recursive: true })
  for (const format of options.format) {
    const scratch = mkdtempSync(path.join(work, format))
    console.log(FORMATS[format]({ program, scratch, out, release, runtime, needs }))
  }
  console.log(`With Node.js ${runtime.version}. A host needs glibc ${needs.glibc} and GLIBCXX_${needs.glibcxx}.`)
} catch (error) {
  console.error(`cannot build the packages: ${messageOf(error)}`)
  process.exitCode = 1
} finally {
  rmSync(work, { recursive: true, force: true })
}
