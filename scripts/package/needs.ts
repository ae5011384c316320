// What binaries ask of the system that runs them, read off their symbols.
import { MusterError } from '../../src/base/errors.ts'
import { runTool } from './tool.ts'

export interface Needs {
  glibc: string
  /** The version of libstdc++'s symbols. */
  glibcxx: string
}

const ON_EVERY_HOST = /^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so/

export function needsOf(binaries: string[]): Needs {
  const symbols = binaries.map((binary) => {
    const text = runTool('readelf', ['--dynamic', '--version-info', '--wide', binary])
    const libraries = [...text.matchAll(/\(NEEDED\).*\[(.+)\]/g)].map(([, name = '']) => name)
    const others = libraries.filter((name) => !ON_EVERY_HOST.test(name))
    if (others.length === 0) return text
    throw new MusterError(
      'failed',
      `${binary} needs libraries that a host may lack: ${others.join(', ')}. Give --node with a build from nodejs.org.`,
    )
  })
  const newest = (family: string): string =>
    [...symbols.join().matchAll(new RegExp(`Name: ${family}_([\\d.]+)`, 'g'))]
      .map(([, version = '']) => version)
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))[0] ?? '0'
  return { glibc: newest('GLIBC'), glibcxx: newest('GLIBCXX') }
}
