// Bundles the `muster` bin. What is imported dynamically becomes its own chunk, and loads on first use.
import { chmodSync, rmSync } from 'node:fs'
import { build } from 'esbuild'

rmSync('dist', { recursive: true, force: true })
await build({
  entryPoints: { muster: 'src/cli/main.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // LevelDB is a native add-on, and finds its binary beside its own package.
  external: ['level'],
  // Bundled CommonJS packages still require Node's built-in modules.
  banner: { js: "import { createRequire as __cr } from 'node:module'; const require = __cr(import.meta.url);" },
  logLevel: 'warning',
})
chmodSync('dist/muster.js', 0o755)
