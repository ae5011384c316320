import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import path from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'
import { limits } from '../../src/base/limits.ts'
import { defaultSettings } from '../../src/config/settings.ts'
import { loadSettings } from '../../src/features/settings.ts'
import { createLogger } from '../../src/logging/logger.ts'
import { hostMemory } from '../../src/secrets/memory.ts'

function logger(config: object) {
  const dir = mkdtempSync(path.join(tmpdir(), 'muster-log-'))
  onTestFinished(() => rmSync(dir, { recursive: true }))
  writeFileSync(path.join(dir, 'muster.yaml'), JSON.stringify({ id: 'a', log_level: 'quiet', ...config }))
  const { settings, warnings } = loadSettings(dir)
  const file = (name: string) => path.join(dir, 'log', name)
  return {
    log: createLogger(settings.logLevel, settings.logs),
    warnings,
    file,
    read: (name: string) => readFileSync(file(name), 'utf8'),
  }
}

test('a file has its own level and format, and is made again once it is moved away', () => {
  const { log, file, read } = logger({ log_file: 'log/agent', log_level_logfile: 'warning', log_format: 'text' })
  log.info({}, 'too low')
  log.warn({ id: 'web1', cause: 'a\nb' }, 'first\x1b[2J')
  renameSync(file('agent'), file('old'))
  log.error({}, 'second')
  expect(read('old')).toMatch(/^\S+Z \[WARNING \] first\\x1b\[2J id=web1 cause="a\\nb"\n$/)
  expect(read('agent')).toMatch(/^\S+Z \[ERROR {3}\] second\n$/)
})

test('no line holds a secret that the host knows, or the credentials of a URL', () => {
  const { log, file, read } = logger({ log_file: 'log/agent', log_level_logfile: 'info' })
  hostMemory(defaultSettings({ dataDir: file('..'), id: 'a' })).remember(['hunter2'])
  log.warn({ cause: 'bad value "hunter2"', port: 6432 }, 'cannot reach https://bot:s3cret@example.com/')
  expect(JSON.parse(read('agent'))).toMatchObject({
    cause: 'bad value "<masked>"',
    port: 6432,
    msg: 'cannot reach https://bot:<masked>@example.com/',
  })
})

test('a file is rotated by size, and only so many are kept', () => {
  const rotation = { log_rotate_max_bytes: 100, log_rotate_backup_count: 2 }
  const { log, file, read } = logger({ log_file: 'log/agent', log_level_logfile: 'info', ...rotation })
  for (const line of [1, 2, 3, 4, 5]) log.info({ line }, 'a line')
  const lines = readdirSync(file('')).map((name) => [name, JSON.parse(read(name)).line])
  expect(Object.fromEntries(lines)).toEqual({ agent: 5, 'agent.1': 4, 'agent.2': 3 })
})

test.each([
  [0, { '@message': 'hello', '@type': 'logstash', '@fields': { levelname: 'WARNING', jid: '1' } }],
  [1, { '@version': 1, message: 'hello', levelname: 'WARNING', jid: '1', tags: ['salt'] }],
])('Logstash gets version %i over UDP', async (version, event) => {
  const receiver = createSocket('udp4')
  await once(receiver.bind(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void receiver.close())
  const handler = { host: '127.0.0.1', port: receiver.address().port, version, log_level: 'info' }
  logger({ logstash_udp_handler: handler }).log.warn({ jid: '1' }, 'hello')
  expect(JSON.parse((await once(receiver, 'message'))[0])).toMatchObject(event)
})

test('a bounded backlog waits for a TCP receiver that is down, and what was dropped is counted', async () => {
  const port = Number((await freeAddress()).split(':')[1])
  const { log } = logger({ logstash_tcp_handler: { host: '127.0.0.1', port, version: 1, log_level: 'info' } })
  for (let line = 0; line < 30; line++) log.info({}, 'x'.repeat(limits.logBacklogMaxBytes / 10))
  let text = ''
  const server = createServer((socket) => {
    onTestFinished(() => void socket.destroy())
    socket.on('data', (bytes) => {
      text += bytes
    })
  }).listen(port, '127.0.0.1')
  onTestFinished(() => void server.close())
  await until('the count', () => text.includes('"lines":21'))
  expect(text.match(/"message":"x+"/g)).toHaveLength(9)
})

test('the ZeroMQ handler is named as unsupported', () => {
  expect(logger({ logstash_zmq_handler: { address: 'x' } }).warnings).toEqual([
    expect.stringMatching(/ZeroMQ is not supported/),
  ])
})
