import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { catalog } from '../../src/features/list.ts'
import {
  applyPlan,
  blocked,
  change,
  delegated,
  failed,
  type Plan,
  previewPlan,
  steps,
  unchanged,
  unforeseen,
  upkeep,
} from '../../src/states/plan.ts'
import { outcome } from '../../src/states/result.ts'
import { brief, masterless } from './masterless.ts'

type Work = () => Promise<unknown>

const making = (name: string, work: Work) =>
  change({ resource: 'file', name, old: null, new: '' }, [name, 'made'], { [name]: 'new' }, work)

const reporting = (comment: string, work: Work) => () => work().then(() => outcome(true, comment))

test.each<[string, (work: Work) => Plan, unknown[], unknown[]]>([
  ['unchanged', () => unchanged('fine'), [true, 'fine'], [true, 'fine', 0]],
  ['failed', () => failed('no'), [false, 'no'], [false, 'no', 0]],
  ['blocked', () => blocked('not yet', 'never'), [null, 'not yet'], [false, 'never', 0]],
  ['change', (work) => making('a', work), [null, 'a would be made'], [true, 'a made', 1]],
  ['unforeseen', (work) => unforeseen('would', reporting('did', work)), [null, 'would'], [true, 'did', 1]],
  ['upkeep', (work) => upkeep(work, 'stale', 'fresh'), [true, 'stale'], [true, 'fresh', 1]],
  [
    'delegated',
    (work) => delegated(async () => outcome(null, 'asked'), reporting('did', work)),
    [null, 'asked'],
    [true, 'did', 1],
  ],
  [
    'steps',
    (work) => steps([making('a', work), unchanged(), () => making('b', work)]),
    [null, 'a would be made\nb would be made'],
    [true, 'a made\nb made', 2],
  ],
])('a plan that is %s acts only when it is applied', async (_, make, previewed, applied) => {
  let actions = 0
  const plan = make(async () => actions++)
  const preview = await previewPlan(plan)
  expect([preview.result, preview.comment, actions]).toEqual([...previewed, 0])
  const { result, comment } = await applyPlan(plan)
  expect([result, comment, actions]).toEqual(applied)
})

test('a step is planned after those before it, and a failure ends them with what was changed', async () => {
  const { dir } = masterless()
  const [first, last] = [join(dir, 'first'), join(dir, 'last')]
  const make = (path: string) => making('made', async () => writeFileSync(path, ''))
  const plan = steps([make(first), () => (existsSync(first) ? failed('no') : unchanged()), make(last)])
  expect(await previewPlan(plan)).toMatchObject({ result: null })
  expect(await applyPlan(plan)).toEqual(outcome(false, 'made made\nno', { made: 'new' }))
  expect(existsSync(last)).toBe(false)
})

test.skipIf(process.platform === 'win32')('what an earlier state may provide fails only a real run', async () => {
  const sls = `a: {ssh_auth.present: [name: AAAA, user: no-such-user]}
b: {file.managed: [name: $DIR/made, user: no-such-user]}`
  const host = masterless()
  expect(brief(await host.applyText(sls, 'test=True'))).toBe('a? b?')
  const failure = { result: false, comment: expect.stringContaining('User no-such-user does not exist on this host') }
  expect(await host.applyText(sls)).toMatchObject([failure, failure])
})

test('a state gets no word of a test run, and its plan says what is there and what would be', async () => {
  const planning = vi.spyOn(await catalog.states.find('grains', 'present'), 'plan')
  onTestFinished(() => planning.mockRestore())
  const host = masterless()
  await host.applyText('tier: {grains.present: [value: web]}')
  expect(brief(await host.applyText('tier: {grains.present: [value: db]}', 'test=True'))).toBe('tier?')
  expect(planning.mock.lastCall?.[1]).not.toHaveProperty('test')
  const difference = { resource: 'grain', name: 'tier' }
  expect(planning.mock.settledResults).toMatchObject([
    { value: { kind: 'change', differences: [{ ...difference, old: null, new: 'web' }] } },
    { value: { kind: 'change', differences: [{ ...difference, old: 'web', new: 'db' }] } },
  ])
})
