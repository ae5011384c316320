// What the package states decide before they run a package manager. test-system/modules has the rest.
import { expect, test } from 'vitest'
import { parseEntry } from '../../src/states/library/pkgrepo/apt-entry.ts'
import { deb822 } from '../../src/states/library/pkgrepo/deb822.ts'
import { masterless } from './masterless.ts'

const SOURCE = 'name: deb file:/nowhere stable main'

test.each([
  ['pkg.installed', 'only_upgrade: true', "'only_upgrade'"],
  ['pkg.installed', 'pkgs: [a], sources: [a: /a.deb]', 'not both'],
  ['pkg.latest', 'version: "1.0"', 'no version'],
  ['pkg.removed', 'beacon: true', "'beacon'"],
  ['pkg.uptodate', 'minimal: true', "'minimal'"],
  ['pkgrepo.managed', `${SOURCE}, keydir: /keys`, "'keydir'"],
  ['pkgrepo.managed', `${SOURCE}, clean_file: true`, 'needs file'],
  ['pkgrepo.managed', `${SOURCE}, enabled: true, disabled: true`, 'contradict'],
  ['pkgrepo.managed', `${SOURCE}, key_url: "http://127.0.0.1/key", allow_insecure_key: false`, 'forbids'],
  ['pkgrepo.managed', `${SOURCE}, key_text: key, aptkey: false`, 'needs signed-by'],
  ['pkgrepo.managed', 'name: deb file:/nowhere stable', 'needs a component'],
  ['pkgrepo.absent', `${SOURCE}, keyid: ABC`, 'must be a fingerprint'],
  ['pip.installed', 'source: /src', "'source'"],
  ['pip.removed', 'name: a==1', 'without a version'],
  ['virtualenv.managed', 'name: /nowhere, never_download: true', "'never_download'"],
  ['debconf.set', 'data: {a/b: {type: boolean, value: maybe}}', 'True or False'],
])('%s fails with %s', async (fun, args, cause) => {
  const host = masterless({}, { grains: { os_family: 'Debian' } })
  const results = await host.applyText(`it: {${fun}: [${args}]}`, 'test=True')
  expect(results).toMatchObject([{ result: false, comment: expect.stringContaining(cause) }])
})

const KEY = 'Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n AAAA\n -----END PGP PUBLIC KEY BLOCK-----'
const stanza = (suites: string) => `Types: deb\nURIs: file:/a\nSuites: ${suites}\nComponents: main\n${KEY}`

test.each([
  ['keeps the rest of its stanza', `# Ours\n${stanza('one two')}`, `# Ours\n${stanza('two')}`],
  ['takes the gap after it', `${stanza('one')}\n\n${stanza('two')}`, stanza('two')],
  ['takes the gap before the last stanza', `${stanza('two')}\n\n${stanza('one')}`, stanza('two')],
  ['leaves comments', `# Ours\n${stanza('one')}\n\n${stanza('two')}`, `# Ours\n\n${stanza('two')}`],
])('an entry that leaves a .sources file %s', (_, before, after) => {
  const entry = parseEntry('deb file:/a/ one main')
  expect(entry && deb822.rewrite(before.split('\n'), entry, () => true).join('\n')).toBe(after)
})
