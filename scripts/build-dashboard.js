// Bundles the dashboard's page into dist/ui, from where the agent serves it.
import { build } from 'esbuild'

const page = (name) => `src/api/dashboard/page/${name}`

export const dashboard = await build({
  entryPoints: ['index.html', 'icon.svg', 'style.css', 'login.tsx', 'main.tsx'].map(page),
  loader: { '.html': 'copy', '.svg': 'copy' },
  outdir: 'dist/ui',
  bundle: true,
  format: 'esm',
  minify: true,
  metafile: true,
  logLevel: 'warning',
})
