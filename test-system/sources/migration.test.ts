import { execFile } from 'node:child_process'
import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { CHILD_ENV, type ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { writeFiles } from '../../test/states/masterless.ts'
import { testbed } from '../../test/support/testbed.ts'
import { repository } from './repository.ts'

/** The port of Salt's that the import turns into a free one. */
const saltPort = async () => Number((await freeAddress()).split(':')[1]) - 1

test('a Salt set-up with a syndic, gitfs, pillar and a reactor is imported, and the shims run its highstate', async () => {
  const bed = testbed()
  const [topPort, syndicPort] = [await saltPort(), await saltPort()]
  const states = repository(bed.file('states'))
  states.commit({
    'top.sls': "base:\n  'G@role:web': [web]\n  'db*': [db]\n",
    'web/init.sls': `${bed.file('{{ grains.id }}.conf')}:\n  file.managed:\n    - source: salt://web/site.conf\n    - template: jinja\n`,
    'web/site.conf': "listen {{ salt['pillar.get']('port') }} in {{ grains.rack }}\n",
    'db.sls': `${bed.file('db.conf')}:\n  file.managed:\n    - contents_pillar: password\n`,
  })
  writeFiles(bed.root, {
    'pillar/top.sls': 'base:\n  web1.example.com: [web]\n  db1: [db]\n',
    'pillar/web.sls': 'port: 8080\n',
    'pillar/db.sls': 'password: hunter2\n',
    'reactor/deployed.sls':
      "note:\n  local.cmd.run:\n    - tgt: db1\n    - arg: ['echo {{ data.id }} >> $DIR/reacted']\n",
    'top/master': `interface: 127.0.0.1\nret_port: ${topPort}\norder_masters: True\ncache: etcd\ninclude: extra/*\n`,
    'top/master.d/git.conf': `fileserver_backend: [gitfs]\ngitfs_provider: pygit2\ngitfs_remotes:\n  - ${states.url}\n`,
    'top/master.d/pillar.conf': 'pillar_roots:\n  base: [$DIR/pillar]\n',
    'top/extra/reactor': "reactor:\n  - 'app/deployed':\n    - $DIR/reactor/deployed.sls\n",
    'syndic/master': `interface: 127.0.0.1\nret_port: ${syndicPort}\nsyndic_master: 127.0.0.1\nsyndic_master_port: ${topPort}\n`,
    'syndic/minion': `id: east\nmaster: 127.0.0.1\nmaster_port: ${syndicPort}\n`,
    'web/minion.d/master.conf': `master: [127.0.0.1]\nmaster_port: ${syndicPort}\nmaster_type: failover\ngrains: {role: web}\n`,
    'web/minion_id': 'web1.example.com',
    'web/grains': 'rack: r7\n',
    'db/minion': `id: db1\nmaster: 127.0.0.1:${topPort}\ntcp_keepalive_idle: 60\n`,
  })
  async function migrate(name: string, token?: string): Promise<ProcessHost> {
    const host = bed.host(name, token ? ['--token', token] : [])
    rmSync(join(host.dir, 'muster.yaml'))
    const imported = await host.run('import-salt', bed.file(name))
    expect(imported, imported.stderr).toMatchObject({ status: 0, stdout: expect.not.stringContaining('Unsupported') })
    expect((await host.run('shims', join(host.dir, 'bin'))).status).toBe(0)
    return host.start().ready()
  }
  const shim = async (host: ProcessHost, name: string, ...words: string[]) =>
    JSON.parse(
      (await promisify(execFile)(join(host.dir, 'bin', name), ['--out=json', ...words], { env: CHILD_ENV })).stdout,
    )

  const master = await migrate('top')
  await migrate('syndic', await master.token('--role', 'relay,minion', '--site', 'east'))
  const web = await migrate('web', await master.token('--site', 'east'))
  await migrate('db')
  await until('db1 to ask', async () => (await shim(master, 'salt-key', '-L')).minions_pre.includes('db1'))
  await shim(master, 'salt-key', '-y', '-a', 'db1')
  await master.answering(3)
  await shim(master, 'salt-run', 'fileserver.update')
  expect(await master.run('check')).toMatchObject({ status: 0, stdout: '', stderr: expect.stringMatching(/^8 files/) })

  const applied = await shim(master, 'salt', '-t', '60', '-L', 'web1.example.com,db1', 'state.highstate')
  expect(Object.keys(applied).sort()).toEqual(['db1', 'web1.example.com'])
  expect(readFileSync(bed.file('web1.example.com.conf'), 'utf8')).toBe('listen 8080 in r7\n')
  expect(readFileSync(bed.file('db.conf'), 'utf8')).toBe('hunter2\n')
  expect((await master.lines('-t', '60', 'web*', 'test.ping'))['web1.example.com']?.via).toEqual(['east'])
  expect(Object.values((await shim(web, 'salt-call', 'state.apply')).local)).toMatchObject([
    { result: true, changes: {} },
  ])

  await shim(web, 'salt-call', 'event.send', 'app/deployed')
  await until('the reaction', () => bed.appended('reacted').length > 0)
  expect(bed.appended('reacted')).toEqual(['web1.example.com'])
  await shim(master, 'salt-cp', '-t', '60', 'db1', bed.file('web/grains'), bed.file('copied'))
  expect(bed.appended('copied')).toEqual(['rack: r7'])
  for (const host of bed.hosts) expect(host.log()).not.toContain('no such setting')
})
