// One fleet and one visit, from the login to the loss of the master. Each test goes on from the one before.
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { Browser, Page } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { addUser } from '../../test/support/dashboard.ts'
import { Testbed } from '../../test/support/testbed.ts'
import { confirm, fillJob, goTo, launch, logIn, openPage } from './browser.ts'
import { smallFleet } from './small-fleet.ts'

/** With no space, which would end an id in a list. */
const MARKUP = '<img/src/onerror=alert(1)><b/id=planted>bold</b>'

const bed = new Testbed()
let fleet: Awaited<ReturnType<typeof smallFleet>>
let browser: Browser
let page: Page
const complaints: string[] = []
const origins = new Set<string>()

const host = (name: string) => page.getByRole('option', { name, exact: true })
const group = (name: string) => page.getByRole('article', { name, exact: true })
const shownHosts = () => page.getByRole('listbox').getByRole('option').allTextContents()
const run = () => confirm(page, 'Run on', 'Run the job')

beforeAll(async () => {
  fleet = await smallFleet(bed, { note: MARKUP, [MARKUP]: 'as a name' })
  browser = await launch()
  page = await openPage(browser, 'about:blank')
  page.on('pageerror', (error) => complaints.push(error.message))
  page.on('console', (message) => /Content Security|Trusted/i.test(message.text()) && complaints.push(message.text()))
  page.on('request', (request) => origins.add(new URL(request.url()).origin))
})
afterAll(async () => {
  await browser?.close()
  await fleet?.crowd.stop()
  await bed.destroy()
})

test('a wrong password is refused, and the right one leads to the page that was linked', async () => {
  await page.goto(`${fleet.url}#/hosts/db1`)
  await logIn(page, 'ada', 'guess')
  expect(await page.getByRole('alert').textContent()).toContain('is wrong')
  await logIn(page, 'ada')
  await page.getByText('relay relay-east > db1').waitFor()
})

test('the fleet is narrowed by id and by grain, and a host is reached by keyboard', async () => {
  await goTo(page, 'Fleet')
  await page.getByText('8 hosts up, none down').waitFor()
  await page.getByLabel('Filter by grain').fill('role:db')
  await page.getByText('2 of 8 hosts').waitFor()
  expect(await shownHosts()).toEqual(['✓ db1', '✓ db2'])
  await page.getByLabel('Filter by grain').fill('')
  await page.getByRole('main').press('/')
  await page.keyboard.type('web')
  await page.getByText('5 of 8 hosts').waitFor()
  await page.getByRole('listbox', { name: 'Hosts of west' }).focus()
  await page.keyboard.press('ArrowRight')
  await page.locator('.readout', { hasText: 'web5' }).waitFor()
  await page.keyboard.press('Enter')
  await page.getByRole('heading', { name: 'web5' }).waitFor()
})

test('a job shows its hosts and help first, streams its output, and folds its results', async () => {
  await fillJob(page, 'web*', 'cmd.run', `'echo begun; ${bed.gate('end')}; echo ended'`)
  await page.getByText('Run a command in a shell').waitFor()
  await page.getByRole('button', { name: 'Run on 5 hosts' }).waitFor()
  expect(await shownHosts()).toEqual(['✓ web1', '✓ web2', '✓ web3', '✓ web4', '✓ web5'])
  await run()
  await host('web2: running').waitFor()
  await page.getByText('web4 │ begun').waitFor()
  bed.open('end')
  expect(await group('5 ok').innerText()).toMatch(/web\[1-5].*begun\nended/s)
})

test('a rollout is paused, resumed, cancelled and retried', async () => {
  await fillJob(page, 'db*', 'cmd.run', `'${bed.gate('rollout')}'`)
  await page.getByLabel('At a time').fill('1')
  await run()
  await group('1 running').waitFor()
  await confirm(page, 'Pause', 'Pause the job')
  await confirm(page, 'Resume', 'Resume the job')
  await page.getByRole('button', { name: 'Pause', exact: true }).waitFor()
  await confirm(page, 'Cancel', 'Cancel the job')
  expect(await group('1 cancelled').innerText()).toContain('cancelled by ada')
  await group('1 skipped').waitFor()
  bed.open('rollout')
  await confirm(page, 'Retry 2', 'Run it again')
  await group('2 ok').waitFor()
})

test('a state run shows its diff, with the odd host first', async () => {
  writeFileSync(bed.file('motd'), 'old\n')
  const text = `{{ 'odd' if grains.id == 'web3' else 'new' }}`
  fleet.writeState('motd', `motd:\n  file.managed:\n    - name: ${bed.file('motd')}\n    - contents: ${text}\n`)
  await fillJob(page, '*', 'state.apply', 'motd test=True')
  await run()
  await Promise.all([group('7 ok').waitFor(), group('1 ok').waitFor()])
  expect((await page.locator('.added').allInnerTexts()).map((line) => line.trim())).toEqual(['+odd', '+new'])
})

test('markup in output, a grain, a command or an id stays text', async () => {
  const staysText = async (within: string): Promise<void> => {
    await page.locator(within, { hasText: MARKUP }).first().waitFor()
    expect(await page.locator('img, #planted').count()).toBe(0)
  }
  await fillJob(page, `db1,${MARKUP}`, 'cmd.run', `'echo "${MARKUP}"; ${bed.gate('markup')}'`)
  await page.getByLabel('Match by').selectOption('list')
  await run()
  for (const place of ['h1', '.stream', '.cell', '.names']) await staysText(place)
  bed.open('markup')
  await staysText('article pre')
  await group('1 offline').getByRole('link').click()
  await page.getByText('Needs attention: no key has claimed this id').waitFor()
  await staysText('h1')
  await page.goto(`${fleet.url}#/hosts/db1`)
  await page.getByLabel('Search grains').fill('planted')
  for (const place of ['dt', 'dd', '.group']) await staysText(place)
})

// Another port of the same host is the hard case, since the browser sends the session's cookie from there.
test('a page of another site cannot make a logged-in browser submit a job', async () => {
  const elsewhere = createServer((_, response) => response.setHeader('Content-Type', 'text/html').end('<p>elsewhere'))
  await once(elsewhere.listen(0, '127.0.0.1'), 'listening')
  const visitor = await openPage(browser, fleet.url)
  onTestFinished(() => visitor.close().then(() => void elsewhere.close()))
  await logIn(visitor, 'ada')
  await goTo(visitor, 'Jobs')
  const jids = async () => Object.keys(await fleet.master.json('run', 'jobs.list_jobs'))
  const before = await jids()

  const blank = {
    args: '',
    timeout: '',
    deliverWithin: '',
    batch: '',
    siteBatch: '',
    batchWait: '',
    canary: '',
    maxFail: '',
  }
  const form = { ...blank, targetType: 'glob', target: 'db1', fun: 'test.ping' }
  const match = (body: string) => fetch('/ui/api/matches', { method: 'POST', body }).then((answer) => answer.json())
  const { digest } = await visitor.evaluate(match, JSON.stringify(form))
  const job = JSON.stringify({ ...form, shownHosts: digest, rest: '=' })
  await visitor.goto(`http://127.0.0.1:${elsewhere.address().port}/`)
  const [name, value] = job.split('=')
  await visitor.setContent(`<form method=post enctype=text/plain action="${fleet.url}/api/jobs">
    <input name='${name}' value='${value}'><button>Go</button></form>`)
  await visitor.getByRole('button').click()
  await visitor.getByText('a page of another site may not').waitFor()
  expect(await jids()).toEqual(before)

  // The same text is a job when the dashboard itself sends it.
  await visitor.goto(fleet.url)
  const send = (body: string) => fetch('/ui/api/jobs', { method: 'POST', body }).then(({ status }) => status)
  expect(await visitor.evaluate(send, job)).toBe(200)
  expect(await jids()).toHaveLength(before.length + 1)
})

test('a killed host goes offline with its reason, with no reload', async () => {
  await goTo(page, 'Fleet')
  await host('web2: up').waitFor()
  await fleet.web2.kill()
  await host('web2: down').waitFor()
  const reason = /link to relay relay-east (closed|was reset)/
  expect(await page.getByRole('region', { name: 'Needs attention' }).innerText()).toMatch(reason)

  await fillJob(page, 'web2', 'test.ping')
  await page.getByLabel('Start within').fill('1')
  await run()
  expect(await group('1 offline').innerText()).toMatch(reason)
  await host('web2: offline').click()
  await page.getByRole('dialog').getByRole('link', { name: 'web2' }).click()
  await page.getByText('check that the agent runs on web2').waitFor()
})

test('one key is accepted by its fingerprint, and another rejected', async () => {
  await Promise.all([fleet.knock('web6'), fleet.knock('intruder')])
  await goTo(page, 'Keys')
  const row = await page.getByRole('row', { name: 'web6' }).innerText()
  const [fingerprint] = /(\w\w:){31}\w\w/.exec((await fleet.master.run('key', '-f', 'web6')).stdout)
  expect(row).toContain(fingerprint)
  await confirm(page, 'Reject intruder', 'Reject the key')
  await page.getByRole('region', { name: 'Rejected' }).getByText('intruder').waitFor()
  await confirm(page, 'Accept web6', 'Accept the key')
  await page.getByText('Accepted web6.').waitFor()
  await goTo(page, 'Fleet')
  await host('web6: up').waitFor()
  expect(await host('intruder: up').count()).toBe(0)
})

test('a user with few rights sees few hosts, is told why not, and is told when the session ends', async () => {
  addUser(fleet.master, 'bob')
  const other = await openPage(browser, fleet.url)
  await logIn(other, 'bob')
  await other.getByRole('option', { name: 'web1: up' }).waitFor()
  expect(await other.getByRole('option', { name: 'db' }).count()).toBe(0)
  expect(await other.getByRole('link', { name: 'Keys' }).count()).toBe(0)
  await fillJob(other, 'web1', 'cmd.run', 'id')
  expect(await other.getByRole('alert').textContent()).toContain('bob may not run cmd.run')

  await fleet.master.run('user', 'delete', 'bob')
  await other.getByText('Your session has ended').waitFor()
  await other.getByRole('button', { name: 'Log in again' }).click()
  await other.getByLabel('Password').waitFor()
  await other.close()
})

test('the page says when the master is gone or frozen, and comes back by itself', async () => {
  const banner = page.getByText('The agent does not answer')
  await fleet.master.kill()
  await banner.waitFor()
  await fleet.master.start().ready()
  await banner.waitFor({ state: 'detached' })
  fleet.master.signal('SIGSTOP')
  await banner.waitFor()
  await until('the title', async () => (await page.title()).startsWith('(not live)'))
  fleet.master.signal('SIGCONT')
  await banner.waitFor({ state: 'detached' })
})

test('a logout ends the visit, which fetched nothing from elsewhere and broke no policy', async () => {
  await page.getByRole('button', { name: 'Log out' }).click()
  await page.getByLabel('Password').waitFor()
  expect([...origins]).toEqual([new URL(fleet.url).origin])
  expect(complaints).toEqual([])
})
