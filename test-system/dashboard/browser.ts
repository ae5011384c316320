// Chromium, from the PATH, on a master's dashboard.
import { execFileSync } from 'node:child_process'
import { type Browser, type BrowserContext, type BrowserContextOptions, chromium, type Page } from 'playwright-core'
import { until } from '../../scripts/simnet/until.ts'
import { PASSWORD } from '../../test/support/dashboard.ts'

const PATIENCE_MS = 120_000

/** Leads to loopback. A browser gives an address of loopback itself the trust that it otherwise gives only to TLS. */
export const SITE_NAME = 'muster.test'

/** Playwright turns off the browser's own traffic, and the rules leave it no name to look up. */
export function launch({ textPx = 16, trusted = '' } = {}): Promise<Browser> {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: [
      ...['--disable-gpu', '--disable-quic', '--no-proxy-server'],
      `--host-resolver-rules=MAP ${SITE_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
      `--blink-settings=defaultFontSize=${textPx}`,
      ...(trusted ? [`--ignore-certificate-errors-spki-list=${trusted}`] : []),
    ],
  })
}

/** The pages of one context are tabs that share their cookies. */
export async function openPage(
  within: Browser | BrowserContext,
  url: string,
  options: BrowserContextOptions = {},
): Promise<Page> {
  const page = await within.newPage({ viewport: { width: 1360, height: 860 }, ...options })
  page.setDefaultTimeout(PATIENCE_MS)
  await page.goto(url)
  return page
}

/** Opens a page and logs in. */
export async function visit(within: Browser | BrowserContext, url: string, user: string): Promise<Page> {
  const page = await openPage(within, url)
  await logIn(page, user)
  await page.getByText(`${user} on `).first().waitFor({ state: 'attached' })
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
  await agree(page, verb)
}

/** Waits until the buttons that retry a job are just these. */
export function offersRetries(page: Page, labels: string[]): Promise<unknown> {
  const shown = async () => (await page.getByRole('button', { name: /^Retry/ }).allInnerTexts()).join('|')
  return until(`the buttons ${labels.join(' and ')}`, async () => (await shown()) === labels.join('|'))
}

export async function agree(page: Page, verb: string): Promise<void> {
  await page.getByRole('dialog').getByRole('button', { name: verb }).click()
}
