import { limits } from '../../base/limits.ts'
import type { Entry } from '../../config/entry.ts'
import { featureOptions, option } from '../../config/option.ts'

const retention = (entry: Entry) => entry.durationMs() || Number.MAX_SAFE_INTEGER

export const auditOptions = featureOptions('audit', 'Masters', {
  retentionMs: option('keep_audit_seconds', retention, limits.auditRetentionMs, {
    help: 'How long the [audit trail](integrations.md#the-audit-trail) is kept; 0 means until its size limit',
    cost: 'Longer takes more disk. Shorter forgets sooner who did what',
  }),
})
