import * as fs from 'node:fs'
import { expect } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'

export const markedMaster = (bed) =>
  bed.master('master', {
    file_roots: { base: [bed.file('srv')] },
    pillar_roots: { base: [bed.file('pillar')] },
    file_recv: true,
    peer: { web1: ['test.echo'] },
  })

/** Sends a word that begins with `marker-` in every way that a fleet has, and sees each arrive. It needs web1 and web2. */
export async function sendMarkers(bed, master) {
  const put = (name, text) => {
    fs.mkdirSync(bed.file(name.split('/')[0]), { recursive: true })
    fs.writeFileSync(bed.file(name), text)
    return bed.file(name)
  }
  const one = async (...words) => (await master.lines('-t', '60', 'web1', ...words)).web1?.return

  expect(await one('test.echo', 'marker-argument')).toBe('marker-argument')
  expect((await master.lines('-t', '60', '*', 'test.echo', 'marker-site')).web2.return).toBe('marker-site')
  expect(await one('cmd.run', `cat ${put('in/result', 'marker-result')}`)).toBe('marker-result')
  const streamed = await master.run(
    '--stream',
    'web1',
    'cmd.run',
    `cat ${put('in/output', 'marker-output\n')}; sleep 0.3`,
  )
  expect(streamed.stdout).toContain('marker-output')
  expect((await one('cmd.run', `cat ${put('in/large', 'marker-large '.repeat(330_000))}`)).length).toBeGreaterThan(4e6)

  put('pillar/top.sls', 'base: {web1: [own]}')
  put('pillar/own.sls', 'stored: marker-pillar')
  put('srv/marker-name.txt', 'marker-served {{ pillar.stored }} {{ pillar.given }}')
  put('srv/app.sls', `${bed.file('in/made')}: {file.managed: [source: 'salt://marker-name.txt', template: jinja]}`)
  await one('state.apply', 'app', 'pillar={given: marker-given}')
  expect(fs.readFileSync(bed.file('in/made'), 'utf8')).toBe('marker-served marker-pillar marker-given')

  await master.run('cp', 'web1', put('in/source', 'marker-copied'), bed.file('in/copy'))
  expect(fs.readFileSync(bed.file('in/copy'), 'utf8')).toBe('marker-copied')
  await one('cp.push', put('in/pushed', 'marker-pushed'), 'upload_path=/pushed')
  expect(fs.readFileSync(`${master.dir}/data/minions/web1/files/pushed`, 'utf8')).toBe('marker-pushed')

  await one('mine.send', 'entry', 'mine_function=test.echo', 'marker-mine')
  await until('the mine', async () => (await master.lines('web2', 'mine.get', 'web1', 'entry')).web2.return.web1)
  await one('event.send', 'app/marked', '{word: marker-event}')
  const events = () => master.run('events', 'app/*', '--since', '2020-01-01T00:00', '--no-follow')
  await until('the event', async () => (await events()).stdout.includes('marker-event'))
  await one('grains.setval', 'word', 'marker-grain')
  await until('the grain', async () =>
    (await master.run('--preview-target', '-G', 'word:marker-grain')).stdout.includes('web1'),
  )
  expect(await one('publish.publish', 'web2', 'test.echo', 'marker-peer')).toEqual({ web2: 'marker-peer' })
}
