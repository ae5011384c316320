import type { Arguments } from '../../../functions/declare.ts'
import { flag, keywords, listOf, text } from '../../../functions/params.ts'
import { name as path } from '../file/attributes.ts'
import { oneOrMore } from '../file/source.ts'

export const params = {
  name: text(),
  humanname: text().optional(),
  file: path.optional(),
  enabled: flag().optional(),
  disabled: flag().optional(),
  uri: text().optional(),
  dist: text().optional(),
  comps: listOf(text()).optional(),
  architectures: listOf(text()).optional(),
  signedby: text().optional(),
  comments: oneOrMore().optional(),
  key_url: text().optional(),
  key_text: text().optional(),
  allow_insecure_key: flag().default(true),
  clean_file: flag().default(false),
  refresh: flag().default(true),
  refresh_db: flag().default(true),
  aptkey: flag().default(true),
  options: keywords(),
}

export type RepoArguments = Arguments<typeof params>
