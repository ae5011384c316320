import { expect, onTestFinished, test } from 'vitest'
import { testbed } from '../../test/support/testbed.ts'
import { confirm, fillJob, launch, logIn, openPage } from './browser.ts'
import { largeFleet } from './large-fleet.ts'

test('among 2,400 hosts, the one that failed comes first and is a few keys away', async () => {
  const { url, crowd } = await largeFleet(testbed(), (id) =>
    id === 'web212.iad' ? { value: 'No space left on device', reason: 'exit status 1' } : { value: 'done' },
  )
  onTestFinished(() => crowd.stop())
  const browser = await launch()
  onTestFinished(() => browser.close())
  const page = await openPage(browser, url)
  await logIn(page, 'ada')
  await page.getByText('2,400 hosts up').waitFor()
  await fillJob(page, '*', 'cmd.run', 'true')
  await confirm(page, 'Run on 2,400 hosts', 'Run the job')
  await page.locator('[aria-label="2399 ok"]').waitFor()
  await page.locator('[aria-label="1 failed"]').waitFor()

  expect(await page.locator('article').first().innerText()).toContain('web212.iad')
  const tabStops = await page.evaluate(
    () => [...document.querySelectorAll('*')].filter((each) => each.tabIndex >= 0).length,
  )
  expect(await page.locator('.cell').count()).toBe(2400)
  expect(tabStops).toBeLessThan(40)

  await page.locator('[aria-label="Targets in site iad"]').focus()
  await page.keyboard.press('n')
  await page.locator('.readout', { hasText: 'web212.iad' }).waitFor()
  await page.keyboard.press('Enter')
  await page.locator('dialog', { hasText: 'No space left on device' }).waitFor()
})
