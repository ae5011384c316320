// The licences of the libraries that esbuild has put into a bundle, which must travel with it.
import { readdirSync, readFileSync } from 'node:fs'
import path from 'node:path'

/** @param {import('esbuild').Metafile[]} metafiles */
export function licencesOf(metafiles) {
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs))
  const folders = new Set(inputs.flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []))
  return [...new Set([...folders].map(notice))].sort().join(`\n${'-'.repeat(80)}\n\n`)
}

/** @param {string} folder */
function notice(folder) {
  const read = (name) => readFileSync(path.join(folder, name), 'utf8').trim()
  const { name, version, license = 'see below' } = JSON.parse(read('package.json'))
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
  const terms = texts.length > 0 ? texts.map(read) : [standardTerms(license)]
  return `${[`${name} ${version} (${license})`, ...terms].join('\n\n')}\n`
}

/** For a package that names its licence, and has no file of it. */
function standardTerms(license) {
  if (!/\bMIT\b/.test(license)) return 'Its package holds no copy of this licence.'
  return "Copyright its authors. It is used under the MIT licence, whose terms are given in this file's other entries."
}
