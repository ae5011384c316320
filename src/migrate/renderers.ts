import { rendererFault } from '../render/pipeline.ts'
import { CIPHER_NAMES } from '../states/secrets/decrypt.ts'

/** Why a state file cannot go through these renderers, if it cannot. */
export function faultOfRenderers(names: string[]): string | undefined {
  return names.flatMap((name) => rendererFault(name, CIPHER_NAMES) ?? [])[0]
}
