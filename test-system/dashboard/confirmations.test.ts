// Dialogs that are left open while the fleet changes, and what is offered to whom.
import { readFileSync } from 'node:fs'
import type { Browser, Page } from 'playwright-core'
import { beforeAll, expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { addUser } from '../../test/support/dashboard.ts'
import { Testbed } from '../../test/support/testbed.ts'
import { agree, confirm, fillJob, goTo, offersRetries, visit } from './browser.ts'
import { type smallFleet, visitSmallFleet } from './small-fleet.ts'

const bed = new Testbed()
let fleet: Awaited<ReturnType<typeof smallFleet>>
let browser: Browser
let page: Page

const dialog = (on = page) => on.getByRole('dialog')
const button = (name: string, on = page) => on.getByRole('button', { name })
const keysIn = async (state: string) => Object.values(await fleet.master.json('key', '-l', state)).flat()
const jids = async () => Object.keys(await fleet.master.json('run', 'jobs.list_jobs'))

/** Agrees to the dialog, and gives why nothing was done. */
async function refusalOf(verb: string, on = page): Promise<string> {
  await agree(on, verb)
  const text = await dialog(on).getByRole('alert').innerText()
  await on.keyboard.press('Escape')
  return text
}

async function enrol(id: string): Promise<void> {
  await fleet.knock(id)
  await until(
    `${id} to wait`,
    async () => (await fleet.master.run('key', '-a', id, '--include-denied', '-y')).status === 0,
  )
}

beforeAll(async () => {
  const visited = await visitSmallFleet(bed)
  ;({ fleet, browser, page } = visited)
  return visited.close
})

test('accepting many keys admits neither of two rivals, even if a search shows only one', async () => {
  await Promise.all(['twin', 'twin', 'new1', 'new2'].map(fleet.knock))
  await goTo(page, 'Keys')
  await until('four keys', async () => (await page.getByRole('button', { name: /^Reject / }).count()) === 4)
  const [twin] = await page.getByRole('row', { name: 'twin' }).locator('.fingerprint').allInnerTexts()
  await page.getByLabel('Search keys').fill(twin)
  await page.getByRole('row', { name: 'new1' }).waitFor({ state: 'detached' })
  expect(await page.getByRole('button', { name: /^Accept the/ }).count()).toBe(0)
  await page.getByLabel('Search keys').fill('')
  await confirm(page, 'Accept the other 2', 'Accept the keys')
  await page.getByText('Accepted new1, new2.').waitFor()
  expect(await keysIn('accepted')).not.toContain('twin')

  await page.getByRole('row', { name: twin }).getByRole('button', { name: 'Accept' }).click()
  await dialog().getByText('Another key claims this id').waitFor()
  await agree(page, 'Accept the key')
  await page.getByText('Accepted twin.').waitFor()
  expect(await fleet.master.json('key', '-f', twin)).toEqual({ minions: { twin } })
})

test('a stale Reject revokes no host, and a stale Accept admits none that has since got a rival', async () => {
  await Promise.all(['late', 'first'].map(fleet.knock))
  await button('Reject late').click()
  await fleet.master.run('key', '-a', 'late', '-y')
  expect(await refusalOf('Reject the key')).toContain('gone from pending to accepted')
  expect(await keysIn('accepted')).toContain('late')

  await button('Accept first').click()
  await fleet.knock('first')
  await until('its rival', async () => (await page.locator('tr', { hasText: 'first' }).count()) === 2)
  expect(await refusalOf('Accept the key')).toContain('another key has claimed this id')
  expect(await keysIn('accepted')).not.toContain('first')
})

test('a job runs on no other host than the dialog named, nor on another key with its id', async () => {
  await enrol('app1')
  await fillJob(page, 'app*', 'cmd.run', 'true')
  const before = await jids()
  await button('Run on 1 host').click()
  await dialog().getByText('app1').waitFor()
  await enrol('app2')
  await fleet.master.run('key', '-r', 'app1', '--include-accepted', '-y')
  expect(await refusalOf('Run the job')).toContain('nothing was run')

  await button('Run on 1 host').click()
  await dialog().getByText('app2').waitFor()
  await enrol('app2')
  expect(await refusalOf('Run the job')).toContain('nothing was run')
  expect(await jids()).toEqual(before)
  await confirm(page, 'Run on 1 host', 'Run the job')
  await page.getByRole('option', { name: 'app2: ok' }).waitFor()
})

test('a stale Resume or Cancel does nothing, and the notice of a pause goes with a resume elsewhere', async () => {
  const jid = await fleet.master.submit('-t', '120', '-b', '1', 'db*', 'cmd.run', bed.gate('steered'))
  const steer = (action: string) => fleet.master.run('job', action, jid)
  await page.goto(`${fleet.url}#/jobs/${jid}`)
  await confirm(page, 'Pause', 'Pause the job')
  await page.getByText('is paused').waitFor()
  await button('Resume').click()
  await steer('resume')
  await page.getByText('is paused').waitFor({ state: 'detached' })
  await steer('pause')
  expect(await refusalOf('Resume the job')).toContain('has been paused since')

  await page.getByText('is paused').waitFor()
  await button('Cancel').click()
  await steer('resume')
  expect(await refusalOf('Cancel the job')).toContain('has been resumed since')
  bed.open('steered')
  await page.getByRole('article', { name: '2 ok' }).waitFor()
})

test('a job and its retry link to each other, and a host is retried once unless that is asked for', async () => {
  const command = `echo ran >> ${bed.file('runs')}; false`
  const jid = await fleet.master.submit('-t', '120', 'db1', 'cmd.run', command)
  const runs = () => readFileSync(bed.file('runs'), 'utf8').trim().split('\n').length
  const other = await visit(browser, `${fleet.url}#/jobs/${jid}`, 'ada')
  await button('Retry 1', other).click()
  await dialog(other).waitFor()
  await page.goto(`${fleet.url}#/jobs/${jid}`)
  await confirm(page, 'Retry 1', 'Run it again')
  await page.getByText('retry of').waitFor()
  await page.getByRole('option', { name: 'db1: failed' }).waitFor()
  expect(await refusalOf('Run it again', other)).toContain('another retry has taken some')
  await other.close()
  expect(runs()).toBe(2)

  const retry = page.url().slice(-20)
  await page.getByRole('link', { name: jid }).click()
  await page.getByText('retried by').getByRole('link', { name: retry }).waitFor()
  await offersRetries(page, ['Retry 1, with those retried before'])
  await button('Retry').click()
  expect(await dialog().innerText()).toContain(`Retry ${retry} already went to db1`)
  await agree(page, 'Run it again')
  await until('the third run', () => runs() === 3)
})

test('a user with few rights is promised nothing that would be refused', async () => {
  addUser(fleet.master, 'bob')
  const bob = await visit(browser, fleet.url, 'bob')
  for (const [target, fun] of [
    ['web1', 'cmd.run'],
    ['*', 'test.ping'],
  ]) {
    await bob.goto(`${fleet.url}#/`)
    await fillJob(bob, target, fun)
    await bob.getByRole('alert').getByText(`bob may not run ${fun}`).waitFor()
    expect(await button('Run…', bob).isDisabled()).toBe(true)
  }
  expect(await bob.locator('datalist option').evaluateAll((all) => all.map(({ value }) => value))).toEqual([
    'test.ping',
  ])
  await bob.getByLabel('Target').fill('web*')
  await confirm(bob, 'Run on 5 hosts', 'Run the job')
  await bob.getByRole('article', { name: '5 ok' }).waitFor()
  await bob.close()
})

test('a user is offered no action that no rule gives', async () => {
  addUser(fleet.master, 'cy')
  const cy = await visit(browser, `${fleet.url}#/?search=db`, 'cy')
  await cy.getByRole('option', { name: 'db1: up' }).waitFor()
  expect(await cy.getByRole('link', { name: /^Run/ }).count()).toBe(0)
  await cy.getByRole('option', { name: 'db1: up' }).click()
  await cy.getByText('Up.', { exact: true }).waitFor()
  expect(await cy.getByRole('link', { name: /^Run/ }).count()).toBe(0)
  await goTo(cy, 'Keys')
  await button('Reject first', cy).first().waitFor()
  expect(await button('Accept', cy).count()).toBe(0)
  await cy.close()
})
