// Bundles the `muster` bin twice: whole, and as a client that starts fast. The launcher picks one for each run.
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { Script } from 'node:vm'
import { build } from 'esbuild'
import { licencesOf } from './licences.js'

rmSync('dist', { recursive: true, force: true })

// One CommonJS file each, since loading a few dozen ES modules takes longer than starting Node.js does.
// What is imported dynamically still runs only on first use.
const SCRIPT = {
  outdir: 'dist',
  bundle: true,
  metafile: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 500,
  legalComments: 'none',
  supported: { 'dynamic-import': false },
  // LevelDB is a native add-on, and finds its binary beside its own package.
  external: ['level'],
  // The files beside a bundle are found by this. So are yargs's translations, or it would look around the current directory.
  define: { 'import.meta.url': '__url' },
  // The launcher calls this function.
  banner: {
    js: "(function (require, __filename, module) { 'use strict'; const __url = require('node:url').pathToFileURL(__filename).href;",
  },
  footer: { js: '})' },
  logLevel: 'warning',
}

const BEYOND_A_CLIENT =
  /\/(node\/(agent|reloader|v8-settings)|backup\/restore|logging\/logger|(config|features)\/settings|migrate\/(check\/check|import\/import)|local-call)\.ts$/
const clientOnly = {
  name: 'client-only',
  setup: (bundler) => bundler.onResolve({ filter: BEYOND_A_CLIENT }, () => ({ external: true })),
}

const MODULE = { bundle: true, format: 'esm', platform: 'node', target: 'node20', logLevel: 'warning' }

const [full] = await Promise.all([
  build({ ...SCRIPT, entryPoints: { full: 'scripts/full-entry.js' } }),
  build({ ...SCRIPT, entryPoints: { client: 'src/cli/main.ts' }, plugins: [clientOnly] }),
  build({ ...MODULE, entryPoints: ['src/modules/plug-ins/child.ts'], outfile: 'dist/plug-in.mjs' }),
  build({ ...MODULE, entryPoints: ['src/node/library.ts'], outfile: 'dist/library.mjs' }),
])

// Compiling is a large part of a start. V8 caches only the functions that it has compiled: for a client, all of them.
setFlagsFromString('--no-lazy')
const client = new Script(readFileSync('dist/client.js', 'utf8'), { filename: 'dist/client.js' })
setFlagsFromString('--lazy')
writeFileSync('dist/client.bytecode', client.createCachedData())

// For an agent, all would cost too much memory. It gets those that run as its modules load.
const agent = new Script(readFileSync('dist/full.js', 'utf8'), { filename: 'dist/full.js' })
const loaded = {}
agent.runInThisContext()(createRequire(import.meta.url), resolve('dist/full.js'), loaded)
await loaded.exports.loadAgent()
writeFileSync('dist/full.bytecode', agent.createCachedData())

// The types of what the package exports are one file with nothing else in it, so they need no compiler.
const types = readFileSync('src/api/client/interface.ts', 'utf8')
writeFileSync('dist/library.d.mts', `${types}\nexport declare const connect: Connect\n`)

const { dashboard } = await import('./build-dashboard.js')
writeFileSync('dist/LICENSES.txt', licencesOf([full.metafile, dashboard.metafile]))

writeFileSync('dist/package.json', '{ "type": "commonjs" }\n')
copyFileSync('scripts/launcher.cjs', 'dist/muster.js')
chmodSync('dist/muster.js', 0o755)
