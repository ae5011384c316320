// The file `grains` in the config directory, where `grains.setval` keeps its values.
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf, MusterError } from '../../base/errors.ts'
import { fileText } from '../../os/file-text.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import { loadYaml } from '../../render/yaml-load.ts'
import { type Dict, isDict } from '../../value/value.ts'

export async function readStoredGrains(configDir: string): Promise<Dict> {
  const path = join(configDir, 'grains')
  const bytes = await readFile(path).catch((error) => (codeOf(error) === 'ENOENT' ? null : Promise.reject(error)))
  const grains = (bytes && loadYaml(fileText(bytes, path), path)) ?? new Map()
  if (!isDict(grains)) throw new MusterError('failed', `${path} must hold a dict of grains.`)
  return grains
}

export async function writeStoredGrains(configDir: string, grains: Dict): Promise<void> {
  const [{ dumpYaml }, { replaceFile }] = await Promise.all([
    import('../../render/yaml-dump.ts'),
    import('../../os/files/replace-file.ts'),
  ])
  await makeDirectories(configDir)
  await replaceFile(join(configDir, 'grains'), dumpYaml(grains))
}
