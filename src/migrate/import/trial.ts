// Asks the agent's own config loader what it makes of some settings, so that the import cannot drift from it.

import { MusterError } from '../../base/errors.ts'
import { Config } from '../../config/config.ts'
import { settingsFrom } from '../../config/load.ts'
import type { Settings } from '../../config/settings.ts'
import { OPTIONS } from '../../features/settings.ts'
import { renderersOf } from '../../render/pipeline.ts'
import { dumpYaml } from '../../render/yaml-dump.ts'
import { isDict, type Value } from '../../value/value.ts'
import { faultOfRenderers } from '../renderers.ts'

export interface Trial {
  /** The keys that muster does not read. */
  unread: Set<string>
  /** By key, why the agent would not start. */
  refusals: Map<string, string>
  warnings: Map<string, string>
}

export function configText(settings: Iterable<[string, Value]>): string {
  return dumpYaml(new Map(settings), { sortKeys: false, width: -1 })
}

/** Each setting is a file of its own, named by its number, so that a message tells which one it is about. */
const PLACE = /<(\d+)>, line \d+: /g

export function tryConfig(settings: Map<string, Value>, configDir: string): Trial {
  const keys = [...settings.keys()]
  const secrets = [...settings].flatMap(([key, value]) => secretsIn(key, value))
  const about = (message: string): [string, string][] => {
    const key = keys[Number([...message.matchAll(PLACE)][0]?.[1])]
    return key === undefined ? [] : [[key, withoutSecrets(message.replace(PLACE, '').replace(`${key}: `, ''), secrets)]]
  }
  const refusals = new Map<string, string>()
  for (;;) {
    const files = [...settings].flatMap((setting, index) =>
      refusals.has(setting[0]) ? [] : { file: `<${index}>`, text: configText([setting]) },
    )
    try {
      const config = new Config(configDir, files, {})
      const { settings: loaded, warnings } = settingsFrom(OPTIONS, config)
      const unread = new Set(config.unknown().map(({ key }) => key))
      const onRead = warnings.flatMap(about).filter(([key]) => !unread.has(key))
      return { unread, refusals, warnings: new Map([...onRead, ...faultsOfStateRuns(loaded)]) }
    } catch (error) {
      const [refusal] = error instanceof MusterError ? about(error.message) : []
      if (!refusal) throw error
      refusals.set(...refusal)
    }
  }
}

/** Settings with which the agent starts, but state runs fail. They are kept: states could do harm without them. */
function* faultsOfStateRuns({ states }: Settings): Iterable<[string, string]> {
  const missing = states.sources.extPillar.flatMap((source) => (source.type === 'unsupported' ? source.name : []))
  if (missing.length > 0)
    yield ['ext_pillar', `every pillar fails until you replace what muster lacks: ${missing.join(', ')}`]
  const fault = faultOfRenderers(renderersOf('', states.renderer))
  if (fault) yield ['renderer', `states fail until you change it: ${fault}`]
}

function secretsIn(key: string, value: Value): string[] {
  if (isDict(value)) return [...value].flatMap(([name, item]) => secretsIn(`${key}.${String(name)}`, item))
  if (Array.isArray(value)) return value.flatMap((item) => secretsIn(key, item))
  const isSecret = /pass|secret|token|header|\.sk$/i.test(key)
  return isSecret && (typeof value === 'string' || typeof value === 'bigint') && value !== '' ? [String(value)] : []
}

function withoutSecrets(message: string, secrets: string[]): string {
  const plain = message.replace(/, but found .*/s, '').replace(/\/\/\S*@/g, '//***@')
  return secrets.reduce((text, secret) => text.replaceAll(secret, '***'), plain).replace(/\.$/, '')
}
