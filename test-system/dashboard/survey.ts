// Takes a picture of every page, light, dark and narrow, and measures the page while a job on 2,400 hosts comes in.
//   npm run build && npx tsx test-system/dashboard/survey.ts 8|2400 FOLDER
import { mkdirSync, writeFileSync } from 'node:fs'
import { loadavg } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Page } from 'playwright-core'
import { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'
import { confirm, fillJob, goTo, launch, logIn, openPage } from './browser.ts'
import { largeFleet, type Script } from './large-fleet.ts'
import { smallFleet } from './small-fleet.ts'

const [size, folder] = process.argv.slice(2)
if (!folder || (size !== '8' && size !== '2400')) throw new Error('give 8 or 2400, and a folder for the pictures')
const LOOKS = [
  ['narrow', 'light', 390],
  ['dark', 'dark', 1360],
  ['light', 'light', 1360],
] as const
const DIFF =
  '--- \n+++ \n@@ -1,3 +1,3 @@\n user www-data;\n-worker_processes 2;\n+worker_processes 8;\n pid /run/nginx.pid;\n'

async function shoot(page: Page, name: string, shows: string | RegExp): Promise<void> {
  await page.getByText(shows).first().waitFor()
  await page.mouse.move(0, 0)
  for (const [look, colorScheme, width] of LOOKS) {
    await page.emulateMedia({ colorScheme })
    await page.setViewportSize({ width, height: 860 })
    await page.screenshot({ path: `${folder}/${size}-${name}-${look}.png` })
    if (await page.evaluate('document.documentElement.scrollWidth > innerWidth'))
      console.log(`${name}, ${look}: too wide`)
  }
}

async function tour(page: Page, downHost: string): Promise<void> {
  await goTo(page, 'Jobs')
  await shoot(page, 'jobs', 'state.apply')
  await goTo(page, 'Keys')
  await shoot(page, 'keys', 'Accept')
  await goTo(page, 'Fleet')
  await shoot(page, 'fleet', 'state.apply')
  await page.getByRole('option', { name: `${downHost}: down` }).click()
  await shoot(page, 'host', 'osrelease')
}

async function surveySmall(fleet: ProcessFleet): Promise<void> {
  const { url, master, web2, crowd, knock, writeState } = await smallFleet(fleet)
  stops.push(() => crowd.stop())
  const page = await openPage(browser, url)
  await shoot(page, 'login', 'Password')
  await logIn(page, 'ada')
  await shoot(page, 'fleet-well', 'Nothing needs attention')
  await Promise.all([web2.kill(), knock('web6'), knock('web7')])
  await fillJob(page, '*', 'cmd.run', `'for i in 1 2 3; do echo "step $i"; sleep 1; done; sleep 60'`)
  await page.getByLabel('At a time').fill('3')
  await shoot(page, 'run', '1 down')
  await page.getByRole('button', { name: 'Run on' }).click()
  await shoot(page, 'confirm', 'Run the job')
  await page.getByRole('button', { name: 'Run the job' }).click()
  await shoot(page, 'job-running', /│ step 3/)
  await confirm(page, 'Cancel', 'Cancel the job')

  const conf = `${fleet.root}/nginx.conf`
  writeFileSync(conf, 'user www-data;\nworker_processes 2;\n')
  writeState(
    'web',
    `conf:\n  file.managed:\n    - name: ${conf}\n    - contents: ['user www-data;', 'worker_processes 8;']\nnginx:\n  test.{{ 'fail' if grains.id == 'db2' else 'succeed' }}_without_changes\n`,
  )
  await page.goto(`${url}#/jobs/${await master.submit('*', 'state.apply', 'web', 'test=True')}`)
  await shoot(page, 'job-states', 'Retry')
  await tour(page, 'web2')
  await master.kill()
  await shoot(page, 'lost', 'does not answer')
}

const script: Script = (id, fun) => {
  const full = id === 'db017.fra' || id === 'web212.iad'
  if (fun === 'cmd.run') return { value: full ? '6.1.0-18-amd64' : `6.1.0-${id.startsWith('cache') ? 27 : 28}-amd64` }
  const changes = id.startsWith('web') && !full ? { diff: DIFF } : {}
  const comment = full ? 'No space left on device' : 'File /etc/nginx/nginx.conf updated'
  const clean = Array.from({ length: 30 }, (_, at) => [
    `pkg_|-base${at}_|-base${at}_|-installed`,
    { __run_num__: at + 1, result: true, comment: 'Installed', changes: {} },
  ])
  const conf = { __run_num__: 0, result: !full, comment, changes, duration: Math.random() }
  const value = { 'file_|-nginx-conf_|-/etc/nginx/nginx.conf_|-managed': conf, ...Object.fromEntries(clean) }
  return { value, reason: full ? '1 of 31 states failed' : undefined }
}

/** The CPU time of the page's main thread, which other work on the machine does not lengthen. */
async function cpuMsOf(page: Page, work: () => Promise<void>): Promise<number> {
  const session = await page.context().newCDPSession(page)
  await session.send('Performance.enable', { timeDomain: 'threadTicks' })
  await work()
  const { metrics } = await session.send('Performance.getMetrics')
  await session.detach()
  return Math.round(1000 * (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? Number.NaN))
}

/** From the click that submits to the last result: each long task, and each arrow key from its press to the next frame. */
async function measure(page: Page, fun: string, args: string): Promise<void> {
  await fillJob(page, '*', fun, args)
  await page.getByRole('button', { name: 'Run on' }).click()
  await page.evaluate(`
    watching?.disconnect()
    var tasks = [], keys = [], watching = new PerformanceObserver((list) => tasks.push(...list.getEntries().map((task) => task.duration)))
    watching.observe({ type: 'longtask' })
    onkeydown = ({ timeStamp }) => requestAnimationFrame(() => setTimeout(() => keys.push(performance.now() - timeStamp)))`)
  const jobMs = await cpuMsOf(page, async () => {
    await page.locator('dialog .primary').click()
    await page.locator('.columns .grid').first().waitFor()
    await page.evaluate("document.querySelector('.grid').focus()")
    while (await page.evaluate("document.querySelector('.facts .badge').textContent !== 'done'")) {
      await page.keyboard.press('ArrowRight')
      await sleep(100)
    }
  })
  const [tasks, keys] = await page.evaluate<number[][]>(
    '[tasks, keys].map((all) => all.map(Math.round).sort((a, b) => a - b))',
  )
  console.log(
    `${fun}: ${tasks.length} tasks over 50 ms, longest ${tasks.at(-1) ?? 'none'}; ${keys.length} keys, median ${keys[keys.length >> 1]} ms, slowest ${keys.at(-1)} ms`,
  )
  const keysMs = await cpuMsOf(page, async () => {
    for (let press = 0; press < 10; press++) {
      await page.keyboard.press('ArrowRight')
      await page.evaluate('new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))')
    }
  })
  console.log(`  CPU time: ${jobMs} ms for the job, ${keysMs / 10} ms for a key; load ${loadavg()[0]?.toFixed(1)}`)
}

async function surveyLarge(fleet: ProcessFleet): Promise<void> {
  const { url, master, crowd, drop } = await largeFleet(fleet, script)
  stops.push(() => crowd.stop())
  const page = await openPage(browser, url)
  await logIn(page, 'ada')
  await shoot(page, 'fleet-well', 'Nothing needs attention')
  await measure(page, 'cmd.run', "'uname -r'")
  await shoot(page, 'job', '2,400 ok')
  await measure(page, 'state.apply', 'nginx')

  for (const id of ['web044.ams', 'db031.lon', 'web280.lon']) drop(id)
  await crowd.agents.get('relay-sin').stop()
  await crowd.start({ root: fleet.root, ids: ['web301.ams', 'web302.ams'], join: [master.address], token: null })
  await fillJob(page, '*', 'state.apply', 'nginx')
  await page.getByLabel('Start within').fill('8')
  await shoot(page, 'run', '403 down')
  await confirm(page, 'Run on', 'Run the job')
  await shoot(page, 'job-filling', /\d{3} ok/)
  await shoot(page, 'job-states', 'Retry')
  await page.screenshot({ path: `${folder}/manual.png`, clip: { x: 0, y: 0, width: 1360, height: 700 } })
  await page.getByRole('option', { name: 'db017.fra' }).click()
  await shoot(page, 'job-host', 'host page')
  await page.keyboard.press('Escape')
  await tour(page, 'db031.lon')
}

mkdirSync(folder, { recursive: true })
const fleet = new ProcessFleet()
const browser = await launch()
const stops = [() => fleet.destroy(), () => browser.close()]
try {
  await (size === '8' ? surveySmall(fleet) : surveyLarge(fleet))
} finally {
  for (const stop of stops.toReversed()) await stop()
}
