// Finding things again: in a long history, after Back, and at a large text size.

import { readFileSync, writeFileSync } from 'node:fs'
import type { Browser, Page } from 'playwright-core'
import { beforeAll, expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { wallMsOf } from '../../src/protocol/jid.ts'
import { addUser, fillHistory } from '../../test/support/dashboard.ts'
import { Testbed } from '../../test/support/testbed.ts'
import { agree, confirm, fillJob, goTo, launch, visit } from './browser.ts'
import { type smallFleet, visitSmallFleet } from './small-fleet.ts'

const HISTORY_JOBS = 20_000
const LONG_ID = 'postgres-replica-07.eu-central-1.internal.example'

const bed = new Testbed()
let fleet: Awaited<ReturnType<typeof smallFleet>>
let browser: Browser
let page: Page

const typedIn = (label: string) => page.getByLabel(label).inputValue()
const listed = () => page.locator('tbody a').evaluateAll((links) => links.map(({ href }) => href.slice(-20)))
const shows = (jids: string[]) => expect.poll(listed, { timeout: 120_000 }).toEqual(jids)

beforeAll(async () => {
  const visited = await visitSmallFleet(bed)
  ;({ fleet, browser, page } = visited)
  return visited.close
})

test('the form offers the quotes that a command lacks, takes no canaries as none, and is still filled after Back', async () => {
  await fillJob(page, 'db*', 'cmd.run', 'echo -n quoted timeout=60')
  await page.getByText('-n is its cwd').waitFor()
  await page.getByRole('button', { name: 'Add the quotes' }).click()
  await page.getByLabel('Canaries first').fill('0')
  await page.keyboard.press('Enter')
  const asked = await page.getByRole('dialog').innerText()
  expect(asked).toContain('All at once.')
  expect(asked).not.toContain('Canaries')
  await agree(page, 'Run the job')
  await page.getByRole('article', { name: '2 ok' }).getByText('quoted').waitFor()
  await page.goBack()
  const filled = ['db*', 'cmd.run', "'echo -n quoted' timeout=60", '2m']
  expect(await Promise.all(['Target', 'Function', 'Arguments', 'Start within'].map(typedIn))).toEqual(filled)
  expect(page.url()).not.toContain('quoted')
})

test('a test run is run again as a test, and then for real', async () => {
  writeFileSync(bed.file('motd'), 'old\n')
  fleet.writeState('motd', `motd:\n  file.managed:\n    - name: ${bed.file('motd')}\n    - contents: new\n`)
  const jid = await fleet.master.submit('-t', '120', 'db1', 'state.apply', 'motd', 'test=True')
  await page.goto(`${fleet.url}#/jobs/${jid}`)
  await page.getByRole('button', { name: 'Run again' }).click()
  expect(await typedIn('Arguments')).toBe('motd test=True')
  await confirm(page, 'Run on 1 host', 'Run the job')
  await page.getByRole('button', { name: 'Run for real' }).click()
  await page.getByText('This one makes the changes').waitFor()
  expect([await typedIn('Arguments'), readFileSync(bed.file('motd'), 'utf8')]).toEqual(['motd', 'old\n'])
  await confirm(page, 'Run on 1 host', 'Run the job')
  await page.getByRole('button', { name: 'Run again' }).waitFor()
  expect(await page.getByRole('button', { name: 'Run for real' }).count()).toBe(0)
  expect(readFileSync(bed.file('motd'), 'utf8')).toBe('new\n')
})

test("a host's page says what needs attention, also before the host is accepted", async () => {
  await fleet.knock(LONG_ID)
  await page.goto(`${fleet.url}#/hosts/${LONG_ID}`)
  await page.getByText('Needs attention: its key is pending').waitFor()
  await page.goto(`${fleet.url}#/hosts/web9`)
  await page.getByText('Needs attention: no key has claimed this id').waitFor()
})

test('no name is clipped when the text is twice as large', async () => {
  const large = await launch({ textPx: 32 })
  const clipped = (on: Page) =>
    on
      .locator('html, .cell, .id, th, td, h1, h2, .bar a, button, label')
      .evaluateAll((all) =>
        all
          .filter(
            (each) =>
              !each.querySelector('.unseen') &&
              !each.matches('.unseen') &&
              each.clientWidth > 0 &&
              each.scrollWidth > each.clientWidth + 1,
          )
          .map((each) => `${each.tagName} ${each.textContent?.slice(0, 60)}`),
      )
  try {
    const big = await visit(large, `${fleet.url}#/keys`, 'ada')
    const look = async (hash: string, text: string): Promise<void> => {
      await big.goto(`${fleet.url}#/${hash}`)
      await big.getByText(text).first().waitFor()
      for (const width of [1920, 1360, 640]) {
        await big.setViewportSize({ width, height: 860 })
        expect(await clipped(big), `${hash} at ${width}`).toEqual([])
      }
    }
    await look('keys', LONG_ID)
    await fleet.master.run('key', '-a', LONG_ID, '-y')
    await look('', `✓ ${LONG_ID}`)
    const jid = await fleet.master.submit('-t', '120', '-L', `db1,${LONG_ID}`, 'cmd.run', 'false')
    await look(`jobs/${jid}`, `✕ ${LONG_ID}`)
    await look('jobs', LONG_ID)
    await look(`hosts/${LONG_ID}`, 'cmd.run false')
    await look('run?target=*', `✓ ${LONG_ID}`)
  } finally {
    await large.close()
  }
})

test(`under ${HISTORY_JOBS} newer jobs, a paused rollout needs attention, and is found by its id, its words and as open`, async () => {
  const jid = await fleet.master.submit('-t', '120', '-b', '1', 'db*', 'cmd.run', `${bed.gate('buried')} # needle`)
  await fleet.master.run('job', 'pause', jid)
  const newestFirst = (await fillHistory(fleet.master, HISTORY_JOBS)).reverse()
  // Past 1,000 jobs a second, jids run ahead of the clock, and a search takes those for jobs that it has yet to see.
  await until('the clock to pass the newest jid', () => Date.now() > wallMsOf(newestFirst[0]))
  await goTo(page, 'Fleet')
  await page.getByRole('region', { name: 'Needs attention' }).getByText('Paused job').waitFor()

  await goTo(page, 'Jobs')
  await shows(newestFirst.slice(0, 50))
  await page.getByRole('link', { name: 'Older jobs' }).click()
  await shows(newestFirst.slice(50, 100))
  await page.getByLabel('Only open').check()
  await shows([jid])
  await page.getByLabel('Only open').uncheck()
  await shows(newestFirst.slice(0, 50))
  await page.getByLabel('Search jobs').fill(jid)
  await shows([jid])
  await page.getByLabel('Search jobs').fill('nowhere')
  await page.getByText('No job to show').waitFor()
  await page.getByLabel('Search jobs').fill('needle')
  await shows([jid])
  await page.locator('tbody a').click()
  await page.getByRole('button', { name: 'Resume' }).waitFor()
  await page.goBack()
  await shows([jid])
  expect(await typedIn('Search jobs')).toBe('needle')

  // The search stays live, and does not go through the history again for that.
  await page.getByText('1 job', { exact: true }).waitFor()
  const passes: string[] = []
  page.on('request', (request) => {
    const { before, among } = request.postDataJSON() ?? {}
    if (before && !among) passes.push(before)
  })
  await fleet.master.run('job', 'resume', jid)
  bed.open('buried')
  await page.getByRole('row', { name: '2 ok' }).waitFor()
  await shows([await fleet.master.submit('db1', 'test.echo', 'needle'), jid])
  expect(passes).toEqual([])
}, 900_000)

test('once the session has ended, no page says that it is loading', async () => {
  addUser(fleet.master, 'bob')
  const bob = await visit(browser, fleet.url, 'bob')
  await fleet.master.run('user', 'delete', 'bob')
  await bob.getByText('Your session has ended').waitFor()
  for (const hash of ['jobs', `jobs/${'2'.repeat(20)}`, 'hosts/web1', 'keys']) {
    await bob.goto(`${fleet.url}#/${hash}`)
    await until(hash, async () => (await bob.title()).includes(hash.split('/').at(-1)))
    await bob.getByText('Log in again to see this').first().waitFor()
    expect(await bob.getByText('Loading').count()).toBe(0)
  }
  await bob.close()
})
