// The archive of an `archive.extracted`, and what it holds.

import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, oneOfAnyCase, text } from '../../../functions/params.ts'
import { type Archive, formatOf, readArchive } from '../../../modules/archive/extract.ts'
import { splitWords } from '../../../os/processes/command-line.ts'
import type { StateContext } from '../../declare.ts'
import { name } from './attributes.ts'
import { oneOrMore, sourceContent, sourceParams } from './source.ts'

export const archiveParams = {
  name,
  ...sourceParams,
  source: oneOrMore(),
  verify_ssl: flag().default(true),
  archive_format: oneOfAnyCase('tar', 'zip').optional(),
  options: text().default(''),
}

export async function openArchive(args: Arguments<typeof archiveParams>, context: StateContext): Promise<Archive> {
  const content = await sourceContent({ ...args, template: false }, context)
  if (content instanceof Uint8Array) throw new MusterError('usage', 'An archive cannot be a template.')
  const format = args.archive_format ?? (await formatOf(content.path))
  return readArchive({ file: content.path, format, options: splitWords(args.options) }, context.session.host)
}
