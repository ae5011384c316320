// The cron states, with a stand-in for `crontab` that keeps each user's table in a file of that name.
import { writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { me, preparedHost } from './prepared-host.ts'

const HEADING = '# Lines below here are managed by Salt, do not edit'
const mark = (identifier: string) => `# SALT_CRON_IDENTIFIER:${identifier}`

/** What is above the heading is the user's own, though it looks like what the states manage. */
const OWN = ['MAILTO=me', '1 1 * * * backup', HEADING]
const [BACKUP, REPORT] = [
  [mark('backup'), '5 4 * * * backup'],
  ['# weekly SALT_CRON_IDENTIFIER:mail', '@weekly report'],
]
const TABLE = [...OWN, 'MAILTO=ops', ...BACKUP, ...REPORT]

function withTable(lines: string[] | null) {
  const host = preparedHost()
  if (lines) writeFileSync(host.at('ann'), `${lines.join('\n')}\n`)
  host.standIn(
    'crontab',
    `user=own; if [ "$1" = -u ]; then user=$2; shift 2; fi
if [ "$1" = - ]; then cat > $user; elif [ -e $user ]; then cat $user; else echo "no crontab for $user" >&2; exit 1; fi`,
  )
  return { ...host, lines: () => host.text('ann').split('\n').slice(0, -1) }
}

const ofAnn = (state: string) => `cron.${state.replace('[', '[user: ann, ')}`

test.each<[string, string[] | null, string[]]>([
  ['present: [name: date]', null, [HEADING, mark('date'), '* * * * * date']],
  ['present: [name: backup]', ['1 1 * * * backup'], ['1 1 * * * backup', HEADING, mark('backup'), '* * * * * backup']],
  [
    'present: [name: date, minute: 1, hour: 2, daymonth: 3, month: 4, dayweek: 5, comment: "a\\nb"]',
    TABLE,
    [...TABLE, '# a', '# b SALT_CRON_IDENTIFIER:date', '1 2 3 4 5 date'],
  ],
  ['present: [name: backup, identifier: second]', TABLE, [...TABLE, mark('second'), '* * * * * backup']],
  [
    'present: [name: backup, minute: random, hour: 6]',
    TABLE,
    [...OWN, 'MAILTO=ops', mark('backup'), '5 6 * * * backup', ...REPORT],
  ],
  [
    'present: [name: report -v, identifier: mail, special: "@daily", commented: true]',
    TABLE,
    [...OWN, 'MAILTO=ops', ...BACKUP, mark('mail'), '#DISABLED#@daily report -v'],
  ],
  [
    'present: [name: date]',
    [HEADING, '2 2 * * * other', '#DISABLED#3 3 * * * date', ...BACKUP],
    [HEADING, '2 2 * * * other', mark('date'), '* * * * * date', ...BACKUP],
  ],
  [
    'present: [name: date, identifier: ""]',
    [HEADING, mark(''), '* * * * * date'],
    [HEADING, mark('date'), '* * * * * date'],
  ],
  ['absent: [name: backup]', TABLE, [...OWN, 'MAILTO=ops', ...REPORT]],
  ['absent: [name: backup, identifier: false]', TABLE, [...OWN, 'MAILTO=ops', ...REPORT]],
  ['absent: [identifier: mail, special: "@weekly"]', TABLE, [...OWN, 'MAILTO=ops', ...BACKUP]],
  ['env_present: [name: MAILTO]', TABLE, [...OWN, 'MAILTO=""', ...BACKUP, ...REPORT]],
  ['env_present: [name: MAIL, value: x]', TABLE, [...OWN, 'MAILTO=ops', 'MAIL=x', ...BACKUP, ...REPORT]],
  ['env_present: [name: MAILTO, value: x]', ['MAILTO=me'], ['MAILTO=me', HEADING, 'MAILTO=x']],
  ['env_present: [name: B, value: x]', [HEADING, 'A=1'], [HEADING, 'A=1', 'B=x']],
  ['env_absent: [name: MAILTO]', TABLE, [...OWN, ...BACKUP, ...REPORT]],
  ['env_absent: [name: A]', [HEADING, ' A = 1', 'B=2'], [HEADING, 'B=2']],
])('cron.%s changes only its own entry (%#)', async (state, before, after) => {
  const host = withTable(before)
  await host.converges(ofAnn(state))
  expect([host.lines(), host.paths()]).toEqual([after, 'ann'])
})

test.each<[string, string[] | null]>([
  ['absent: [name: backup]', null],
  ['absent: [name: backup]', ['1 1 * * * backup']],
  ['absent: [name: report]', TABLE],
  ['absent: [name: backup, special: "@daily"]', TABLE],
  ['env_absent: [name: MAILTO]', ['MAILTO=me']],
  ['env_absent: [name: MAIL]', TABLE],
  ['env_absent: [name: LANG]', [HEADING, '* * * * * LANG=C date']],
  ['present: [name: date, dayweek: mon]', [HEADING, mark('date'), '* * * * MON date']],
])('cron.%s has nothing to do (%#)', (state, table) => withTable(table).holds(ofAnn(state)))

test.each([
  'present: [name: "a\\nb"]',
  'present: [name: a, identifier: "a\\nb"]',
  'env_present: [name: A, value: "a\\nb"]',
])('cron.%s fails', (state) => withTable(TABLE).fails(ofAnn(state), 'one line'))

test('a table that cannot be read is not taken for an empty one', async () => {
  const host = withTable(TABLE)
  host.standIn('crontab', 'if [ "$3" = - ]; then cat > ann; else echo "Input/output error" >&2; exit 1; fi')
  await host.fails(ofAnn('present: [name: date]'), 'Input/output error')
})

test('a table that crontab refuses fails the state', async () => {
  const host = withTable(TABLE)
  host.standIn('crontab', 'if [ "$3" = -l ]; then cat ann; else cat > /dev/null; echo "bad minute" >&2; exit 1; fi')
  await host.fails(ofAnn('present: [name: date, minute: 61]'), 'bad minute')
})

test("the agent's own table is changed without -u, which only root may give", async () => {
  const host = withTable(null)
  await host.converges(`cron.present: [name: date, user: ${me.username}]`)
  expect(host.paths()).toBe('own')
})

test.each([
  ['""', '""'],
  ['"one "', '" two"'],
])('jobs with the identifiers %s and %s are each there once', async (first, second) => {
  const host = withTable(null)
  const one = ofAnn(`present: [name: one, identifier: ${first}]`)
  await host.converges(one)
  await host.converges(ofAnn(`present: [name: two, identifier: ${second}]`))
  await host.holds(one)
  expect(host.lines()).toEqual([HEADING, mark('one'), '* * * * * one', mark('two'), '* * * * * two'])
})

test('a user who does not exist has nothing to take out, and can be given nothing', async () => {
  const host = withTable(null)
  host.standIn('crontab', `echo "crontab:  user 'ann' unknown" >&2; exit 1`)
  await host.holds(ofAnn('absent: [name: backup]'))
  await host.holds(ofAnn('env_absent: [name: MAILTO]'))
  await host.fails(ofAnn('present: [name: backup]'), 'unknown')
})
