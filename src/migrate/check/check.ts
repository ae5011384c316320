// `muster check`: what in a state tree muster cannot run. It renders and runs nothing, so it sees every branch.

import { readFile, stat } from 'node:fs/promises'
import { posix } from 'node:path'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { byCodeUnit } from '../../base/order.ts'
import { Config, type Flags } from '../../config/config.ts'
import { readConfigFiles } from '../../config/directories.ts'
import type { Settings } from '../../config/settings.ts'
import { loadSettings } from '../../features/settings.ts'
import { createLogger } from '../../logging/logger.ts'
import { PLUG_IN_FILE, plugInFiles } from '../../modules/plug-ins/files.ts'
import { fileText } from '../../os/file-text.ts'
import { type CheckedFile, type Checker, checkFile } from './file.ts'
import { type Finding, unsupported } from './finding.ts'
import { loadFunctionCatalog } from './function-catalog.ts'
import { type CheckedTree, type Selection, type TreeFile, treesToCheck } from './trees.ts'

export interface Checked {
  fileCount: number
  /** By file and line. */
  findings: Finding[]
}

export async function checkTrees(selection: Selection, configDir: string, flags: Flags): Promise<Checked> {
  const { settings } = loadSettings(configDir, flags)
  const trees = await treesToCheck(selection, settings, createLogger('warn'))
  const files = trees.flatMap((tree) => tree.files)
  if (files.length === 0)
    throw new MusterError('unavailable', 'there is no file to check. Give the root of a state tree.')
  const plugIns = {
    function: await plugInsOf('modules', files, settings),
    state: await plugInsOf('states', files, settings),
    runner: await plugInsOf('runners', files, settings),
  }
  const catalog = await loadFunctionCatalog(plugIns)
  const findings = selection.states.length + selection.pillar.length === 0 ? missingPillars(settings) : []
  for (const tree of trees) findings.push(...(await checkTree(tree, { settings, catalog, isPillar: tree.isPillar })))
  const distinct = new Map(findings.map((each) => [`${each.file}\0${each.line}\0${each.message}`, each]))
  return {
    fileCount: new Set(files.map(({ local }) => local)).size,
    findings: [...distinct.values()].sort((a, b) => byCodeUnit(a.file, b.file) || a.line - b.line),
  }
}

/** A JavaScript plug-in wins over a Python one. Runners have no plug-ins, so only their Python files matter. */
async function plugInsOf(kind: 'modules' | 'states' | 'runners', files: TreeFile[], settings: Settings) {
  const found = kind === 'runners' ? new Map<string, string>() : await plugInFiles(settings, kind)
  for (const { path } of files) {
    const { dir, base, name, ext } = posix.parse(path)
    if (dir !== `_${kind}` || !PLUG_IN_FILE.test(base) || (kind === 'runners' && ext !== '.py')) continue
    if (found.get(name)?.endsWith('.py') ?? true) found.set(name, path)
  }
  return found
}

function missingPillars({ configDir, states }: Settings): Finding[] {
  const config = new Config(configDir, readConfigFiles(configDir), {})
  return states.sources.extPillar.flatMap((source) => {
    const place = source.type === 'unsupported' && config.place(['ext_pillar', source.name])
    return place ? { file: place.file, ...unsupported(place.line, `there is no external pillar ${source.name}`) } : []
  })
}

async function checkTree({ files, findings }: CheckedTree, checker: Checker): Promise<Finding[]> {
  const paths = new Set(files.map(({ path }) => path))
  const checked = new Map<string, CheckedFile>()
  for (const file of files) {
    const result = /^_[a-z]+\/.*\.py$/.test(file.path) ? checkPython(file.path, paths) : await checkText(file, checker)
    if (result) checked.set(file.path, result)
  }
  const rendered = new Set([...checked].flatMap(([path, { isCertain }]) => (isCertain ? path : [])))
  for (const path of rendered) for (const used of checked.get(path)?.uses ?? []) rendered.add(used)
  const remarksOn = ({ path, shown }: TreeFile) =>
    (checked.get(path)?.remarks ?? []).map((remark) => ({ file: shown, ...remark }))
  return [...findings, ...files.filter(({ path }) => rendered.has(path)).flatMap(remarksOn)]
}

function checkPython(path: string, paths: Set<string>): CheckedFile | null {
  if (['.js', '.mjs', '.cjs'].some((ending) => paths.has(path.replace(/\.py$/, ending)))) return null
  const effect = path.startsWith('_grains/') ? ', and a grain that fails stops every state run' : ''
  return { remarks: [unsupported(1, `Python cannot run${effect}`)], isCertain: true, uses: [] }
}

async function checkText({ path, local }: TreeFile, checker: Checker): Promise<CheckedFile> {
  const unread = (reason: string) => ({ remarks: [unsupported(1, reason)], isCertain: path.endsWith('.sls'), uses: [] })
  if ((await stat(local)).size > limits.editedFileMaxBytes) return unread('it is too large to check')
  const bytes = await readFile(local).catch(messageOf)
  if (typeof bytes === 'string') return { ...unread(`it cannot be read: ${bytes}`), isCertain: true }
  try {
    const text = fileText(bytes, 'it')
    return text.includes('\0') ? unread('it is not UTF-8 text') : checkFile({ file: path, text }, checker)
  } catch (error) {
    if (error instanceof MusterError) return unread(error.message)
    throw error
  }
}
