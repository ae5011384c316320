// Chromium, from the PATH, on a master's dashboard.
import { execFileSync } from 'node:child_process'
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core'
import { PASSWORD } from '../../test/support/dashboard.ts'

const PATIENCE_MS = 120_000

/** Playwright turns off the browser's own traffic, and the rule leaves it no name to look up. */
export function launch(): Promise<Browser> {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  })
}

export async function openPage(browser: Browser, url: string, options: BrowserContextOptions = {}): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, ...options })
  page.setDefaultTimeout(PATIENCE_MS)
  await page.goto(url)
  return page
}

export async function logIn(page: Page, user: string, password = PASSWORD): Promise<void> {
  await page.getByLabel('User').fill(user)
  await page.getByLabel('Password').fill(password)
  await page.keyboard.press('Enter')
}

export async function goTo(page: Page, tab: string): Promise<void> {
  await page.getByRole('navigation').getByRole('link', { name: tab }).click()
  // A plain name matches any part of a heading in any case, such as the `cmd.run` on the page that is being left.
  await page.getByRole('heading', { level: 1, name: new RegExp(`^${tab}`) }).waitFor()
}

export async function fillJob(page: Page, target: string, fun: string, args = ''): Promise<void> {
  await goTo(page, 'Run')
  await page.getByLabel('Target').fill(target)
  await page.getByLabel('Function').fill(fun)
  await page.getByLabel('Arguments').fill(args)
  await page.getByText('Rollout and deadlines').click()
  await page.getByLabel('Start within').fill('2m')
}

/** Presses a button, and then the one in the dialog that asks. */
export async function confirm(page: Page, button: string | RegExp, verb: string): Promise<void> {
  await page.getByRole('button', { name: button }).click()
  await page.getByRole('dialog').getByRole('button', { name: verb }).click()
}
