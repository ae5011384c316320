// Installs the locked dependencies unless they are all there, so that a fresh clone needs one command.
import { execSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'

const read = (file) => JSON.parse(readFileSync(file, 'utf8'))
const { packages } = read('package-lock.json')
const { dependencies, devDependencies } = packages['']

const installed = Object.keys({ ...dependencies, ...devDependencies }).every((name) => {
  const manifest = `node_modules/${name}/package.json`
  return existsSync(manifest) && read(manifest).version === packages[`node_modules/${name}`].version
})
// npm passes its own options on, as those of `npm install --global git+URL` or `npm pack --dry-run`.
const HERE = '--global=false --location=project --dry-run=false --loglevel=warn'
if (!installed) execSync(`npm ci --include=dev ${HERE}`, { stdio: ['ignore', 2, 2] })
