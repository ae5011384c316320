import { featureOptions, option } from '../../config/option.ts'
import { filePath, flag } from '../../config/schemas.ts'

const SHARED = { section: 'Masters', salt: 'fleet' } as const

export const enrolmentOptions = featureOptions('enrolment', SHARED, {
  autoAccept: option('auto_accept', flag, false, 'Accept any key. Whoever reaches the port becomes a minion'),
  autosignFile: option('autosign_file', filePath, null, 'A file of ids to accept without asking'),
  autorejectFile: option('autoreject_file', filePath, null, 'A file of ids to reject without asking'),
})
