// The dashboard as it is deployed: over TLS, behind nginx, with passwords checked by a command, and on two masters.
import { writeFileSync } from 'node:fs'
import type { Browser, Page } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { addUser, dashboardConfig, PASSWORD } from '../../test/support/dashboard.ts'
import { Testbed } from '../../test/support/testbed.ts'
import { agree, confirm, fillJob, goTo, launch, logIn, offersRetries, openPage, visit } from './browser.ts'
import { certificate, nginx, urlOf } from './front.ts'

const bed = new Testbed()
const tls = certificate(bed.root)
const apis = { m1: '', m2: '', secure: '' }
let m1: ProcessHost
let m2: ProcessHost
let browser: Browser

const sessionCookie = async (page: Page) => (await page.context().cookies()).find(({ name }) => name === 'session_id')

async function isGood(api: string, secret: string): Promise<boolean> {
  const response = await fetch(`http://${api}/login`, { headers: { 'X-Auth-Token': secret, Connection: 'close' } })
  return (await response.json()).session !== null
}

async function proxied(masters: string[], secure: boolean): Promise<string> {
  const proxy = await nginx(bed.root, masters, secure ? tls : null)
  onTestFinished(async () => void (await proxy.stop()))
  return proxy.url
}

/** Output must come while the job runs, which it does not if something on the way holds the stream back. */
async function runStreamed(page: Page, gate: string): Promise<void> {
  await fillJob(page, 'web1', 'cmd.run', `'echo begun; ${bed.gate(gate)}'`)
  await confirm(page, 'Run on 1 host', 'Run the job')
  await page.getByText('web1 │ begun').waitFor()
  bed.open(gate)
  await page.getByRole('article', { name: '1 ok' }).waitFor()
}

async function logOut(page: Page): Promise<void> {
  await page.getByRole('button', { name: 'Log out' }).click()
  await page.getByLabel('Password').waitFor()
}

beforeAll(async () => {
  for (const name of ['m1', 'm2', 'secure'] as const) apis[name] = await freeAddress()
  const check = `read -r password; [ "$password" = '${PASSWORD}' ] || exit 1; [ "$1" = dee ] && echo ops; exit 0`
  writeFileSync(bed.file('check-password'), check)
  const ldap = { '^command': ['/bin/sh', bed.file('check-password')], 'ops%': [{ 'web*': ['cmd.run'] }] }
  const { external_auth } = dashboardConfig('')
  m1 = await bed.master('m1', dashboardConfig(apis.m1))
  const join = async (id: string, config: Record<string, unknown>) =>
    bed.listener(id, ['--master', '--join', m1.address, '--token', await m1.token('--role', 'master')], config)
  m2 = await join('m2', { api: apis.m2, external_auth: { ...external_auth, ldap } })
  const secure = await join('secure', { ...dashboardConfig(apis.secure), api_cert: tls.cert, api_key: tls.key })
  await bed.minions(['web1', 'db1'], [m1.address, m2.address], await m1.token())
  for (const master of [m1, m2, secure]) {
    addUser(master, 'ada')
    await master.answering(2)
  }
  browser = await launch({ trusted: tls.pin })
})
afterAll(async () => {
  await browser?.close()
  await bed.destroy()
})

test("over the master's own TLS, a job streams and the cookie is for TLS alone", async () => {
  const page = await visit(browser, urlOf('https', apis.secure), 'ada')
  expect(await sessionCookie(page)).toMatchObject({ secure: true, httpOnly: true, sameSite: 'Strict' })
  await runStreamed(page, 'tls')
  await logOut(page)
  expect(await sessionCookie(page)).toBeUndefined()
  await page.close()
})

// Without TLS a browser sends no Sec-Fetch-Site, and the master compares Origin with Host.
test.each([true, false])('behind nginx (TLS: %s), a job streams and a logout ends the session', async (secure) => {
  const page = await visit(browser, await proxied([apis.m1], secure), 'ada')
  const cookie = await sessionCookie(page)
  expect([cookie.secure, await isGood(apis.m1, cookie.value)]).toEqual([secure, true])
  await runStreamed(page, `nginx-${secure}`)
  await logOut(page)
  expect(await isGood(apis.m1, cookie.value)).toBe(false)
  await page.close()
})

test('a command checks the password, and its groups give the rights', async () => {
  const page = await openPage(browser, urlOf('http', apis.m2))
  await page.getByLabel('Log in through').selectOption('ldap')
  await logIn(page, 'dee', 'guess')
  await page.getByText('is wrong').waitFor()
  await logIn(page, 'eve')
  await page.getByText('gives eve any rights').waitFor()
  await logIn(page, 'dee')
  await page.getByRole('option', { name: 'web1: up' }).waitFor()
  expect(await page.getByRole('option', { name: 'db1' }).count()).toBe(0)
  await runStreamed(page, 'command')
  await m2.run('user', 'delete', 'dee')
  await page.getByText('Your session has ended').waitFor()
  await page.close()
})

test("one master's page steers and retries another's rollout, and sees what is done there", async () => {
  const jid = await m1.submit('-t', '120', '-b', '1', '*', 'cmd.run', `${bed.gate('shared')}; false`)
  await until('the job on m2', async () => (await m2.run('job', 'list')).stdout.includes(jid))
  const [first, second] = await Promise.all(
    [apis.m1, apis.m2].map((api) => visit(browser, `${urlOf('http', api)}#/jobs/${jid}`, 'ada')),
  )
  await confirm(second, 'Pause', 'Pause the job')
  await second.getByRole('button', { name: 'Resume' }).click()
  await confirm(first, 'Resume', 'Resume the job')
  await second.getByText('is paused').waitFor({ state: 'detached' })
  await agree(second, 'Resume the job')
  await second.getByText('has been resumed since it was shown').waitFor()
  await second.keyboard.press('Escape')

  bed.open('shared')
  await confirm(second, 'Retry 2', 'Run it again')
  await second.getByText('retry of').waitFor()
  await first
    .getByText('retried by')
    .getByRole('link', { name: second.url().slice(-20) })
    .waitFor()
  await offersRetries(first, ['Retry 2, with those retried before'])
  await Promise.all([first.close(), second.close()])
})

test("a site master's page offers to cancel a rollout of the whole fleet, but not to pause it", async () => {
  const api = await freeAddress()
  const token = await m1.token('--role', 'master,relay', '--site', 'east')
  const east = await bed.listener(
    'east',
    ['--master', '--relay', '--join', m1.address, '--token', token],
    dashboardConfig(api),
  )
  await bed.minions(['app1'], [east.address], await m1.token('--site', 'east'))
  await m1.answering(3)
  addUser(east, 'ada')
  const jid = await m1.submit('-t', '120', '-b', '1', '*', 'cmd.run', bed.gate('sites'))
  await until('the job on the site master', async () => (await east.run('job', 'list')).stdout.includes(jid))
  const page = await visit(browser, `${urlOf('http', api)}#/jobs/${jid}`, 'ada')
  await page.getByRole('button', { name: 'Cancel' }).waitFor()
  expect(await page.getByRole('button', { name: 'Pause' }).count()).toBe(0)
  bed.open('sites')
  await page.close()
})

test.each(['directly', 'through nginx'])(
  'a logout with the master down, reached %s, says so and is finished when it is back',
  async (way) => {
    const url = way === 'directly' ? urlOf('http', apis.m1) : await proxied([apis.m1], true)
    const context = await browser.newContext()
    const page = await visit(context, url, 'ada')
    const tab = await openPage(context, url)
    await tab.getByRole('option', { name: 'web1' }).waitFor()
    const { value } = await sessionCookie(page)
    await m1.kill()
    await page.getByRole('button', { name: 'Log out' }).click()
    for (const each of [page, tab]) {
      await each.getByText('it has not ended the session yet').waitFor()
      expect(await each.getByText('web1').count()).toBe(0)
    }
    await m1.start().ready()
    for (const each of [page, tab]) await each.getByLabel('Password').waitFor()
    expect(await isGood(apis.m1, value)).toBe(false)
    await logIn(page, 'ada')
    await goTo(page, 'Jobs')
    await page.locator('tbody a').first().waitFor()
    await context.close()
  },
)

test('a logout that only the standby master heard ends the session on its own master at the next visit', async () => {
  const url = await proxied([apis.m1, apis.m2], true)
  const context = await browser.newContext()
  const page = await visit(context, url, 'ada')
  const { value } = await sessionCookie(page)
  await m1.kill()
  await logOut(page)
  await page.close()
  await m1.start().ready()
  expect(await until('m1 to serve', () => isGood(apis.m1, value))).toBe(true)
  await (await openPage(context, url)).getByLabel('Password').waitFor()
  expect(await isGood(apis.m1, value)).toBe(false)
  await context.close()
})
