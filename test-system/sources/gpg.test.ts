import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { writeFiles } from '../../test/states/masterless.ts'
import { testbed } from '../../test/support/testbed.ts'

test("secrets made as Salt's manual says are decrypted, and one for another key stops the run", async () => {
  const bed = testbed()
  function keyring(name: string) {
    const home = ['--homedir', bed.file(name)]
    mkdirSync(bed.file(name), { mode: 0o700 })
    onTestFinished(() => void execFileSync('gpgconf', [...home, '--kill', 'gpg-agent']))
    const gpg = (words: string[], input: string | Buffer = '') =>
      execFileSync('gpg', [...home, '--batch', ...words], { input, stdio: 'pipe' }).toString()
    gpg(['--passphrase', '', '--quick-generate-key', name, 'future-default'])
    return (secret: string | Buffer) => gpg(['--armor', '--trust-model', 'always', '--encrypt', '-r', name], secret)
  }
  const [encrypt, encryptForOther] = [keyring('ours'), keyring('other')]
  const block = (message: string) => `|\n${message.replace(/^/gm, '  ')}`
  const binary = Buffer.from([0xff, 0, 0xfe])
  writeFiles(bed.root, {
    'pillar/top.sls': "base: {'*': [own]}",
    'pillar/own.sls': `#!jinja|yaml|gpg
block: ${block(encrypt('hunter2\n'))}
inline: ['user:${encrypt('pä').trim().replaceAll('\n', '\\n')}@db', 1]
within: 'user:${encrypt('s3cret').trim().replaceAll('\n', '\\n')}@db'
binary: ${block(encrypt(binary))}`,
    'salt/app.sls': `$DIR/out: {file.managed: [contents_pillar: binary]}`,
  })
  const master = await bed.master('master', {
    file_roots: { base: [bed.file('salt')] },
    pillar_roots: { base: [bed.file('pillar')] },
    gpg_keydir: bed.file('ours'),
  })
  await bed.minions(['web1'], [master.address], await master.token())
  await master.answering(1)
  expect(await master.json('-t', '60', 'web1', 'pillar.item', 'block', 'inline')).toEqual({
    web1: { block: 'hunter2', inline: ['user:pä@db', 1] },
  })
  expect(await master.json('-t', '60', 'web1', 'cmd.run', 'printf %s hunt er2 " s3" cret')).toEqual({
    web1: '<masked> <masked>',
  })
  await master.run('-t', '60', 'web1', 'state.apply', 'app')
  expect(readFileSync(bed.file('out'))).toEqual(binary)

  for (const message of [encrypt('cut').slice(0, 120), encryptForOther('theirs')]) {
    writeFiles(bed.root, { 'pillar/own.sls': `#!yaml|gpg\nkey: ${block(message)}` })
    expect((await master.lines('-t', '60', 'web1', 'state.apply', 'app')).web1).toMatchObject({ retcode: 5 })
  }
  expect((await master.run('run', 'pillar.show_pillar', 'web1')).stderr).toMatch(
    /secret at key cannot be decrypted: .*No secret key/,
  )
  expect(master.log()).not.toContain('hunter2')
})
