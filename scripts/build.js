// Bundles the `muster` bin twice: whole, and as a client that starts fast. The launcher picks one for each run.
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { setFlagsFromString } from 'node:v8'
import { Script } from 'node:vm'
import { build } from 'esbuild'
import { licencesOf } from './licences.js'

rmSync('dist', { recursive: true, force: true })

// What is imported dynamically becomes its own chunk, and loads on first use.
const full = await build({
  entryPoints: { full: 'src/cli/main.ts' },
  outExtension: { '.js': '.mjs' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  metafile: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // LevelDB is a native add-on, and finds its binary beside its own package.
  external: ['level'],
  // Bundled CommonJS packages still require Node's built-in modules.
  banner: { js: "import { createRequire as __cr } from 'node:module'; const require = __cr(import.meta.url);" },
  logLevel: 'warning',
})

// One CommonJS file, since loading a few dozen ES modules takes longer than starting Node.js does.
const BEYOND_A_CLIENT =
  /\/(node\/(agent|backup\/restore|logger|reloader|v8-settings|config\/load)|migrate\/(check\/check|import\/import)|local-call)\.ts$/
await build({
  entryPoints: { client: 'src/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  minifySyntax: true,
  supported: { 'dynamic-import': false },
  // yargs looks for translations relative to this, and would otherwise look around the current directory.
  define: { 'import.meta.url': '__url' },
  // The launcher calls this function.
  banner: {
    js: "(function (require, __filename) { 'use strict'; const __url = require('node:url').pathToFileURL(__filename).href;",
  },
  footer: { js: '})' },
  plugins: [
    {
      name: 'client-only',
      setup: (bundler) => bundler.onResolve({ filter: BEYOND_A_CLIENT }, () => ({ external: true })),
    },
  ],
  logLevel: 'warning',
})

// Compiling is a large part of a short command's time. V8 keeps only the functions that it has compiled, hence the flag.
setFlagsFromString('--no-lazy')
const client = new Script(readFileSync('dist/client.js', 'utf8'))
setFlagsFromString('--lazy')
writeFileSync('dist/client.bytecode', client.createCachedData())

// What the package exports. Its types are one file with nothing else in it, so they need no compiler.
await build({
  entryPoints: ['src/node/library.ts'],
  outfile: 'dist/library.mjs',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
})
const types = readFileSync('src/api/client/interface.ts', 'utf8')
writeFileSync('dist/library.d.mts', `${types}\nexport declare const connect: Connect\n`)

const { dashboard } = await import('./build-dashboard.js')
writeFileSync('dist/LICENSES.txt', licencesOf([full.metafile, dashboard.metafile]))

writeFileSync('dist/package.json', '{ "type": "commonjs" }\n')
copyFileSync('scripts/launcher.cjs', 'dist/muster.js')
chmodSync('dist/muster.js', 0o755)
