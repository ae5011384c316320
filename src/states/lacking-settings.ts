// Salt's settings that change what a run does, and that muster lacks. They are refused: ignoring one changes results.
import { MusterError } from '../base/errors.ts'
import { isTruthy } from '../value/truth.ts'
import type { Dict } from '../value/value.ts'

/** Each with Salt's default. */
const LACKING = {
  states: {
    disabled_requisites: false,
    global_state_conditions: false,
    lock_saltenv: false,
    state_auto_order: true,
    state_aggregate: false,
    state_top_saltenv: false,
    master_tops: false,
    providers: false,
    backup_mode: false,
    grains_blacklist: false,
    grains_deep_merge: false,
    server_id_use_crc: false,
  },
  pillar: { pillar_opts: false, pillar_includes_override_sls: false, pillar_raise_on_missing: false },
}

export function refuseLackingSettings(config: Dict, subject: keyof typeof LACKING): void {
  for (const [key, usual] of Object.entries(LACKING[subject])) {
    if (config.has(key) && isTruthy(config.get(key)) !== usual)
      throw new MusterError('usage', `muster does not support the setting ${key}. Take it out of the config.`)
  }
}
