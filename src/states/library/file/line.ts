import { flag } from '../../../functions/params.ts'
import { backupOf, lineChange, lineParams } from '../../../modules/file/line-edit.ts'
import { declareState } from '../../declare.ts'
import { name } from './attributes.ts'
import { editLines } from './edit-file.ts'

export const line = declareState({
  name: 'file.line',
  help: 'Ensure, insert, replace or delete one line.',
  params: { name, ...lineParams, create: flag().default(false) },
  unsupported: 'user group file_mode',
  plan(args, context) {
    const options = { ...args, backup: backupOf(args), ignore_if_missing: args.quiet && !args.create }
    return editLines(options, context, lineChange(args))
  },
})
