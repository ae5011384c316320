// Runs within the virtual machine. Every process is dear there, so the cases share one agent and few runs.
import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { before, test } from 'node:test'
import { agentAnswers, applies, call, property, read, sh, submit, targetOf, until, write } from './machine.ts'

const SLEEPS = 'ExecStart=/bin/sleep infinity'
const INSTALL = '[Install]\nWantedBy=multi-user.target'
const waitsFor = (path: string) => `/bin/sh -c 'until test -e ${path}; do sleep 1; done'`

const unit = (name: string, text: string) => write(`/etc/systemd/system/${name}.service`, `[Service]\n${text}\n`)
const fileStates = (units: string) => sh(`systemctl is-enabled ${units} || true`).split('\n').join(' ')
const activeStates = (units: string) => sh(`systemctl is-active ${units} || true`).split('\n').join(' ')
const agent = () => property('muster', 'MainPID')

async function agentRestarts(old: string): Promise<void> {
  await until('a new agent', () => ![old, '0'].includes(agent()))
  await agentAnswers()
}

before(async () => {
  for (const name of ['plain', 'fleeting', 'hidden', 'lead']) unit(name, `${SLEEPS}\n${INSTALL}`)
  for (const name of ['static', 'pulled', 'orphan']) unit(name, SLEEPS)
  unit('real', `${SLEEPS}\n${INSTALL}\nAlias=nickname.service`)
  unit('indirect', `${SLEEPS}\n[Install]\nAlso=lead.service`)
  unit('each@', `${SLEEPS}\n${INSTALL}`)
  for (const name of ['slow', 'stuck'])
    unit(name, `ExecStartPre=${waitsFor(`/run/${name}-ready`)}\n${SLEEPS}\nTimeoutSec=infinity`)
  unit('rereading', `${SLEEPS}\nExecReload=${waitsFor('/run/reread')}\nTimeoutSec=infinity`)
  unit(
    'crashing',
    'ExecStartPre=/bin/test -e /run/mended\nExecStart=/bin/sleep infinity\nRestart=always\nRestartSec=1h',
  )
  unit('unmet', `${SLEEPS}\n[Unit]\nConditionPathExists=/nowhere`)
  write('/etc/systemd/system/early.target', '[Unit]\nWants=pulled.service\n')
  write(
    '/etc/systemd/system-generators/probe',
    `#!/bin/sh\nprintf '[Service]\\n${SLEEPS}\\n' >$1/generated.service\n`,
    0o755,
  )
  write('/etc/muster/muster.yaml', 'id: web1\nroles: [master, minion]\nlisten: 127.0.0.1:4507\n')
  sh('node /opt/muster/dist/muster.js service install')
  sh('systemctl --no-reload enable real && systemctl --no-reload --runtime enable fleeting')
  sh('systemctl enable --now muster')
  await agentAnswers()
})

test('a new unit is started and enabled, and restarts with its new file', async () => {
  const sls = (
    word: string,
  ) => `unit: {file.managed: [name: /etc/systemd/system/app.service, contents: ${JSON.stringify(
    `[Service]\nExecStartPre=/bin/sh -c 'echo ${word} >>/run/app'\n${SLEEPS}\n${INSTALL}\n`,
  )}]}
app: {service.running: [enable: true, watch: [unit]]}`
  await applies(sls('one'), 'unit? app?', 'test=True')
  await applies(sls('one'), 'unit* app*')
  await applies(sls('one'), 'unit app')
  await applies(sls('two'), 'unit* app*')
  assert.deepEqual([read('/run/app'), fileStates('app')], ['one\ntwo\n', 'enabled'])
})

test('service.restart runs what the files say now, also those that systemd does not notice', async () => {
  const saying = (word: string) => `[Service]\nExecStartPre=/bin/sh -c 'echo ${word} >>/run/said'\n`
  const restartsWith = (path: string, text: string) => {
    write(path, text)
    return call('service.restart', 'edited')
  }
  await restartsWith('/lib/systemd/system/edited.service', saying('packaged') + SLEEPS)
  await restartsWith('/etc/systemd/system/edited.service', saying('local') + SLEEPS)
  await restartsWith('/etc/systemd/system/edited.service.d/more.conf', saying('more'))
  assert.equal(read('/run/said'), 'packaged\nlocal\nlocal\nmore\n')

  const lastReload = () => property('', 'UnitsLoadTimestampMonotonic')
  const before = lastReload()
  assert.match(before, /^[1-9]/)
  await applies('edited: service.dead', 'edited*')
  assert.deepEqual([activeStates('edited'), lastReload()], ['inactive', before])
})

test('each kind of unit file is enabled or disabled once, or says why it cannot be', async () => {
  sh('systemctl start early.target && systemd-run --quiet --unit passing /bin/sleep infinity')
  assert.equal(
    fileStates('static generated fleeting nickname indirect passing'),
    'static generated enabled-runtime alias indirect transient',
  )
  assert.equal(await call('service.enabled', 'fleeting'), false)
  const comments = await applies(
    `static: service.disabled
generated: service.disabled
needed: {service.enabled: [name: static]}
pulled: service.disabled
passing: service.enabled
slip: {service.running: [name: plain, enabled: false]}`,
    'static generated needed pulled! passing! slip!',
  )
  assert.match(comments, /pulled cannot be disabled.*Mask.*\n.*transient.*\n.*'enable'/)
  const sls =
    'fleeting: service.enabled\nindirect: service.enabled\neach@one: service.enabled\nnickname: service.disabled'
  await applies(sls, 'fleeting* indirect* each@one* nickname*')
  await applies(sls, 'fleeting indirect each@one nickname')
  assert.equal(fileStates('fleeting lead each@one real'), 'enabled enabled enabled disabled')
})

test('a mask keeps a unit from starting until it is taken off', async () => {
  sh('mv /etc/systemd/system/hidden.service /lib/systemd/system')
  const comments = await applies(
    `hidden: service.masked
for-now: {service.masked: [name: hidden, runtime: true]}
start: {service.running: [name: hidden]}
enable: {service.enabled: [name: hidden]}
dead: {service.dead: [name: hidden, enable: false, unmask: true]}`,
    'hidden* for-now* start! enable! dead',
  )
  assert.match(comments, /is masked.*\n.*it is masked/)
  const sls = 'hidden: {service.running: [enable: true, unmask: true, unmask_runtime: true]}'
  await applies(sls, 'hidden?', 'test=True')
  assert.equal(fileStates('hidden'), 'masked')
  await applies(sls, 'hidden*')
  assert.deepEqual([activeStates('hidden'), fileStates('hidden')], ['active', 'enabled'])
})

test('a unit that is starting, reloading or crashing is not taken for stopped', async () => {
  sh('systemctl start rereading orphan && systemctl --no-block reload rereading')
  sh('systemctl --no-block start slow stuck crashing && rm /etc/systemd/system/orphan.service')
  await until('the crash', () => property('crashing', 'SubState') === 'auto-restart')
  assert.equal(activeStates('slow stuck rereading'), 'activating activating reloading')
  assert.deepEqual([await call('service.status', 'slow'), await call('service.status', 'crashing')], [true, false])
  await applies(
    'slow: service.running\nrereading: service.running\ncrashing: service.dead',
    'slow rereading crashing?',
    'test=True',
  )
  await applies(
    `stuck: service.dead
crashing: service.running
mend: {file.touch: [name: /run/mended]}
mended: {service.running: [name: crashing]}
ready: {file.touch: [name: /run/slow-ready]}
slow: service.running
unmet: service.running
reread: {file.touch: [name: /run/reread]}
orphan: service.dead`,
    'stuck* crashing! mend* mended* ready* slow unmet! reread* orphan*',
  )
  assert.match(activeStates('stuck crashing slow orphan'), /^(failed|inactive) active active inactive$/)
})

test("a state restarts the agent's own service after its run, and a command outlives that", async () => {
  const old = agent()
  const job = await submit('cmd.run', 'echo once >>/run/began; until test -e /run/finish; do sleep 1; done; echo whole')
  await until('the command to begin', () => existsSync('/run/began'))
  await applies(
    `conf: {file.managed: [name: /etc/muster/muster.d/colour.conf, contents: "colour: blue", makedirs: true]}
muster: {service.running: [enable: true, watch: [conf]]}
after: {file.touch: [name: /run/after]}`,
    'conf* muster* after*',
  )
  await agentRestarts(old)
  assert.equal(await call('config.get', 'colour'), 'blue')
  write('/run/finish', '')
  const { outcome, return: output } = await targetOf(job)
  assert.deepEqual([outcome, output, read('/run/began')], ['ok', 'whole', 'once\n'])
})

test('the agent comes back after a crash, and a store that is too new stops it once', async () => {
  const format = '/var/lib/muster/store/FORMAT'
  assert.ok(existsSync(format))
  write(format, '999\n')
  sh('systemctl kill --kill-who=main --signal=KILL muster')
  await until(
    'the service to fail',
    () => activeStates('muster') === 'failed' && property('muster', 'ExecMainStatus') === '64',
  )
  assert.equal(property('muster', 'NRestarts'), '1')
  await until('the cause in the journal', () => sh('journalctl --unit muster | grep -c "has format 999"') === '1')
})
