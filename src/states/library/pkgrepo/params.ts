import type { Arguments } from '../../../functions/declare.ts'
import { flag, keywords, listOf, text, withHelp } from '../../../functions/params.ts'
import { name as path } from '../file/attributes.ts'
import { oneOrMore } from '../file/source.ts'

export const params = {
  name: withHelp(text(), "With apt a line such as 'deb URL SUITE main', and with dnf an id."),
  humanname: withHelp(text().optional(), 'With dnf, the name that it shows.'),
  file: withHelp(path.optional(), 'Where a new or changed entry goes.'),
  enabled: flag().optional(),
  disabled: flag().optional(),
  uri: text().optional(),
  dist: text().optional(),
  comps: listOf(text()).optional(),
  architectures: listOf(text()).optional(),
  signedby: withHelp(text().optional(), 'With apt, the keyring that must have signed the source.'),
  comments: oneOrMore().optional(),
  key_url: text().optional(),
  key_text: text().optional(),
  allow_insecure_key: withHelp(flag().default(true), 'False refuses a key_url that begins with http:.'),
  clean_file: withHelp(flag().default(false), 'Empty the file before an entry is written to it.'),
  refresh: withHelp(flag().default(true), 'With apt, fetch the lists after a change.'),
  refresh_db: flag().default(true),
  aptkey: withHelp(flag().default(true), 'False refuses a key that apt would trust for every source.'),
  options: keywords(),
}

export type RepoArguments = Arguments<typeof params>
