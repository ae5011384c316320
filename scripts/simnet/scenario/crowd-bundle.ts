import { createRequire } from 'node:module'
import path from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { build } from 'esbuild'

/** Gives the file that a crowd is started from. From source, each crowd would spend seconds on loading the agent. */
export async function bundleCrowd(directory: string): Promise<string> {
  const outfile = path.join(directory, 'crowd.mjs')
  // LevelDB is a native add-on, and stays where it is installed.
  const level = pathToFileURL(createRequire(import.meta.url).resolve('level')).href
  await build({
    entryPoints: [fileURLToPath(new URL('crowd-process.ts', import.meta.url))],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    banner: { js: "import { createRequire as __cr } from 'node:module'; const require = __cr(import.meta.url);" },
    plugins: [
      {
        name: 'level',
        setup: (bundler) => bundler.onResolve({ filter: /^level$/ }, () => ({ path: level, external: true })),
      },
    ],
  })
  return outfile
}
