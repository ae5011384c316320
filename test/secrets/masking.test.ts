import { expect, test } from 'vitest'
import { unifiedDiff } from '../../src/modules/file/edit-text.ts'
import { typedCall } from '../../src/protocol/calls.ts'
import { maskCall, readTyped } from '../../src/secrets/arguments.ts'
import { secretsIn } from '../../src/secrets/find.ts'
import { Masker } from '../../src/secrets/masker.ts'
import { MaskedStream } from '../../src/secrets/stream.ts'
import { toDict, toValue } from '../../src/value/value.ts'
import { call, plain } from '../modules/minion.ts'

function knowing(...secrets: string[]) {
  const masker = new Masker([])
  masker.learn(secrets)
  return masker
}

const isSecret = (key: string, value: unknown = 'v4lue-x') =>
  secretsIn(toDict({ [key]: value }), ['pin', 'conn str']).length > 0

test('a key says whether its value is a secret', () => {
  const secret = `password db_password dbPassword PGPASSWORD passwd pass db_pass rootpw requirepass passphrase secret
    client_secret SECRET_KEY_BASE secret_id token auth-token token_github key api_key apikey APIKey private_key tls.key
    aws_secret_access_key key_data password_hash password2 credentials psk card_pin db_conn_str`
  const ordinary = `keyboard monkey keystone keyserver bypass compass proxy_pass token_ttl tokenizer key_file key_size key_id
    password_file password_min_length PasswordAuthentication public_key pubkey authorized_keys port user spin secretary`
  expect(secret.split(/\s+/).filter((key) => !isSecret(key))).toEqual([])
  expect(ordinary.split(/\s+/).filter((key) => isSecret(key))).toEqual([])
  expect([true, 1, 'yes', '', null, '/etc/ssl/private/a.key'].filter((value) => isSecret('secret', value))).toEqual([])
})

test('what lies under a secret key is a secret, but for what only describes one', () => {
  const pillar = toDict({
    secrets: { db: ['first-1', { deep: 'second-2' }], port: 6432 },
    credentials: { user: 'postgres', password: 482913 },
    passwords: { user: 'third-3' },
    dsn: 'postgres://app:p%40ss@db:5432/app',
  })
  expect(secretsIn(pillar, [])).toEqual(['first-1', 'second-2', '482913', 'third-3', 'p%40ss', 'p@ss'])
})

test('a short secret or a number is masked only where it stands alone', () => {
  expect(knowing('4711', 'test', '1', 'abc').text('pin=4711 pid 147110 latest test -ptest 1 abc')).toBe(
    'pin=<masked> pid 147110 latest <masked> -p<masked> 1 abc',
  )
  expect(knowing('482913').value(toValue([482913, 4829130]))).toEqual(['<masked>', 4829130n])
})

test.each([
  ['postgres://app:s3cret@db:5432/app', 'postgres://app:<masked>@db:5432/app'],
  ['redis://:p@ss@cache, amqp://u:ab/cd+e=@mq/', 'redis://:<masked>@cache, amqp://u:<masked>@mq/'],
  ['https://ghp_0123456789abcdef@git.example.com/a', 'https://<masked>@git.example.com/a'],
  ['https://h/a?page=2&access_token=abc123&b=1', 'https://h/a?page=2&access_token=<masked>&b=1'],
  ['ssh://git@host:22/a http://h:8080/@me http://h/a:b@c http://[::1]:80/x@y', null],
])('credentials in %s', (text, shown) => {
  expect(knowing().text(text)).toBe(shown ?? text)
})

test('a stream masks alike wherever it is split, and holds back no finished line', () => {
  const masker = knowing('hunter2-😀-x', 'line-one\nline-two')
  const text =
    'a hunter2-😀-x b\nline-one\nline-two\nhttps://u:s3cret@h/ https://ghp_0123456789abcdef@h 😀😀😀 hunter2-😀-x'
  for (let size = 1; size < text.length; size++) {
    const stream = new MaskedStream(masker)
    const pieces = Array.from({ length: Math.ceil(text.length / size) }, (_, at) =>
      text.slice(at * size, (at + 1) * size),
    )
    const shown = [...pieces.map((piece) => stream.push(piece)), stream.end()]
    expect(shown.every((piece) => piece.isWellFormed())).toBe(true)
    expect(shown.join('').replace('<masked>\n<masked>', '<masked>')).toBe(
      'a <masked> b\n<masked>\nhttps://u:<masked>@h/ https://<masked>@h 😀😀😀 <masked>',
    )
  }
  expect(new MaskedStream(masker).push('done hunt\n')).toBe('done hunt\n')
  expect(new MaskedStream(knowing()).push('Continue? ')).toBe('Continue? ')
})

test.each([
  [
    'a name that says nothing',
    'port=5432\nconn old-9 rw',
    'port=6432\nconn n3w-value rw',
    '-port=5432\n-conn <masked> rw\n+port=6432\n+conn <masked> rw',
  ],
  ['a line that changed in two places', 'db a old-9', 'db b n3w-value', '-db <masked>\n+db b <masked>'],
  ['a secret alone on its line', 'old-9\nport=1', 'n3w-value\nport=2', '-<masked>\n-port=1\n+<masked>\n+port=2'],
  [
    'a neighbour that was removed',
    'debug=on\nconn=old-9',
    'conn=n3w-value',
    '-debug=on\n-conn=<masked>\n+conn=<masked>',
  ],
  ['a line that was removed', 'a\n  "api_key": "old-9",', 'a', ' a\n-  "api_key": "<masked>",'],
  [
    'context',
    'password = old 9\nrequirepass old-8\nttl=1',
    'password = old 9\nrequirepass old-8\nttl=2',
    ' password = <masked>\n requirepass <masked>\n-ttl=1\n+ttl=2',
  ],
  [
    'a private key',
    '-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----',
    'a',
    '------BEGIN PRIVATE KEY-----\n-<masked>\n------END PRIVATE KEY-----\n+a',
  ],
  [
    'no secret',
    'token_ttl: 60\nkey=a1\nPasswordAuthentication yes',
    'token_ttl: 90\nkey=b2\nPasswordAuthentication no',
    '-token_ttl: 60\n-key=a1\n-PasswordAuthentication yes\n+token_ttl: 90\n+key=b2\n+PasswordAuthentication no',
  ],
])('an old value that was never known, in a diff with %s', async (_, before, after, lines) => {
  const shown = knowing('n3w-value').text(await unifiedDiff(`${before}\n`, `${after}\n`))
  expect(shown.split('\n').slice(3, -1).join('\n')).toBe(lines)
})

test('keys that mask alike both stay, and the fields of a result keep their names', () => {
  const state = { result: true, name: 'name' }
  const value = toDict({ 'cmd_|-a_|-first-1_|-run': state, 'cmd_|-a_|-second-2_|-run': state })
  expect(plain(knowing('first-1', 'second-2', 'name').value(value))).toEqual({
    'cmd_|-a_|-<masked>_|-run': { result: true, name: '<masked>' },
    'cmd_|-a_|-<masked> #2_|-run': { result: true, name: '<masked>' },
  })
})

test.each([
  [
    'state.apply',
    'pillar={db: {password: "a b", port: 6432}}',
    'pillar={"db": {"password": "<masked>", "port": 6432}}',
  ],
  ['state.apply', 'pillar={"token":\n 482913}', 'pillar={"token": "<masked>"}'],
  ['state.apply', 'pillar={password: [unclosed', 'pillar=<masked>'],
  ['state.apply', 'pillar={port: 6432}', null],
  ['user.add', 'password=a b', 'password=<masked>'],
  ['pillar.get', 'key=db:password', null],
  ['cmd.run', 'PGPASSWORD=s3cret psql', 'PGPASSWORD=<masked> psql'],
  ['cmd.run', 'login --password s3cret --token="a b c" -v', 'login --password <masked> --token="<masked>" -v'],
  [
    'cmd.run',
    "curl -H 'Authorization: Bearer s3cret' ftp://u:pw@h",
    "curl -H 'Authorization: Bearer <masked>' ftp://u:<masked>@h",
  ],
  ['cmd.run', '{ grep password: /etc/a; TOKEN=$(cat t) b --password-file f; }', null],
  ['cmd.run', 'curl -s -u bob:s3cret h; docker run -u 10:10 a', 'curl -s -u bob:<masked> h; docker run -u 10:10 a'],
  ['cmd.run', "mysql -u a -p's3 cret' -P 3306; mkdir -pv a", "mysql -u a -p'<masked>' -P 3306; mkdir -pv a"],
  ['cmd.run', 'mysql -p db; mysql -p"$PW" db', null],
  ['file.append', 'password = s3cret', 'password = <masked>'],
  ['nacl.enc', 'hunter2', '<masked>'],
])('the arguments of %s %s', (fun, word, shown) => {
  expect(maskCall(call(fun, word), knowing()).shown.words).toEqual([shown ?? word])
})

test.each([
  ['grains.setval api_token xyz destructive=True', 'api_token <masked> destructive=True'],
  ['grains.setval val=s3cret key=api_token', 'val=<masked> key=api_token'],
  ['grains.setval api_token dGVzdDE=', 'api_token <masked>'],
  ['grains.set db:password a=b delimiter=:', 'db:password <masked> delimiter=:'],
  ['grains.append tokens [one1,two2]', 'tokens ["<masked>", "<masked>"]'],
  ['grains.setval token_ttl 3600', null],
  ['grains.setval key value', null],
  ['grains.setval role web', null],
  ['environ.setval API_TOKEN s3cret', 'API_TOKEN <masked>'],
  ['sdb.set sdb://vault/db/password s3cret', 'sdb://vault/db/password <masked>'],
  ['shadow.set_password use_usermod=True root $6$abc', 'use_usermod=True root <masked>'],
  ['shadow.set_password name=root password=$6$abc', 'name=root password=<masked>'],
  ['file.set_mode /etc/secret 0600', null],
  ['state.single grains.present api_token value=s3cret', 'grains.present api_token value=<masked>'],
  ['state.single file.keyvalue /a key=password value=s3cret', 'file.keyvalue /a key=password value=<masked>'],
  ['state.single sysctl.present vm.swappiness value=10', null],
  [
    'state.high {"a":{"cron.env_present":[{"name":"TOKEN"},{"value":"s3cret"}]}}',
    '{"a": {"cron.env_present": [{"name": "TOKEN"}, {"value": "<masked>"}]}}',
  ],
  ['publish.publish a grains.setval api_token,s3cret', 'a grains.setval api_token,<masked>'],
  ['schedule.add j function=grains.set job_args=[token,s3cret]', 'j function=grains.set job_args=[token,<masked>]'],
])('a value is a secret by the name beside it: %s', (line, shown) => {
  const [fun = '', ...words] = line.split(' ')
  expect(maskCall(call(fun, ...words), knowing()).shown.words.join(' ')).toBe(shown ?? words.join(' '))
})

test('and so it is in typed arguments', () => {
  const shown = (...given: Parameters<typeof typedCall>) =>
    plain(readTyped(maskCall(typedCall(...given), knowing()).shown))
  expect(shown('grains.setval', ['api_token', 123n], toDict({}))).toEqual([['api_token', '<masked>'], {}])
  expect(shown('grains.set', ['api_token'], toDict({ val: 'x', force: true }))).toEqual([
    ['api_token'],
    { val: '<masked>', force: true },
  ])
})

test('a secret that one argument names is masked in the others', () => {
  const typed = typedCall('cmd.run', ['echo s3cret'], toDict({ env: { API_TOKEN: 's3cret', A: 1 } }))
  expect(plain(readTyped(maskCall(typed, knowing()).shown) ?? null)).toEqual([
    ['echo <masked>'],
    { env: { API_TOKEN: '<masked>', A: 1 } },
  ])
})

test('an old value is masked wherever else the same report has it', async () => {
  const diff = await unifiedDiff('conn=swordfish\n', 'conn=n3w-value\n')
  const report = toValue([
    { stdout: 'was swordfish' },
    { diff },
    { old: 'other', new: 'n3w-value' },
    { old: 1, new: 2 },
  ])
  expect(plain(knowing('n3w-value').value(report))).toMatchObject([
    { stdout: 'was <masked>' },
    {},
    { old: '<masked>', new: '<masked>' },
    { old: 1, new: 2 },
  ])
})

test('the lines that a secret file has in common with others stay in those', () => {
  const masker = knowing('[client]\nport=6432\nlogin app s3cret\n')
  expect(masker.text('[client]\nport=6432\nuser=b\n  login app s3cret')).toBe('[client]\nport=6432\nuser=b\n  <masked>')
})

test('a passphrase is masked where YAML has folded it', () => {
  expect(knowing('correct horse battery staple').text('phrase: correct horse\n  battery staple')).toBe(
    'phrase: <masked>\n  <masked>',
  )
})

test('a pillar names secrets in pairs, in a DSN and in the text of a config file, and no ordinary word among them', () => {
  const pillar = toDict({
    env: [{ name: 'DB_PASSWORD', value: 'first-1' }],
    settings: [
      { key: 'port', value: 6432 },
      { key: 'api.token', value: 'second-2' },
    ],
    dsn: 'app:third-3@tcp(db:3306)/app',
    conf: '[db]\npassword = fourth-4\nport = 6432\n',
    motd: 'Hello\nPassword: never\n',
    secrets_manager: { package: 'nginx', token: 'fifth-5' },
    password_manager: 'sixth-6',
    max_tokens: 4096,
  })
  expect([...new Set(secretsIn(pillar, []))]).toEqual([
    'first-1',
    'second-2',
    'third-3',
    'fourth-4',
    'fifth-5',
    'sixth-6',
  ])
})

test.each([
  ['.pgpass', 'a\\:b/c%d$e"f=g'],
  ['properties', 'a\\:b/c%d$e"f\\=g'],
  ['sed', 'a:b\\/c%d$e"f=g'],
  ['systemd', 'a:b/c%%d$e"f=g'],
  ['Compose', 'a:b/c%d$$e"f=g'],
  ['CSV', 'a:b/c%d$e""f=g'],
])('a secret is found as it is escaped for %s', (_, written) => {
  expect(knowing('a:b/c%d$e"f=g').text(`db:app:${written}`)).toBe('db:app:<masked>')
})

test('the lines of common config files that only speak of secrets stay in a diff', async () => {
  const ordinary = `%ops ALL=(ALL) NOPASSWD: /usr/bin/systemctl restart app
Defaults passwd_tries=3
ServerTokens Prod
num_tokens: 256
# change your password regularly
password_query = SELECT a FROM b
passwd: sss files
smtp_sasl_password_maps = hash:/etc/postfix/sasl_passwd
passwd program = /usr/bin/passwd %u
//srv/x /mnt cifs credentials=/root/.smb,uid=1000 0 0
proxy_set_header Authorization $http_authorization;
proxy_pass_request_headers on;
`
  const diff = await unifiedDiff('', `${ordinary}# requirepass s3cret\nServer=db;Password=s3cret;Port=6432\n`)
  expect(knowing().text(diff)).toBe(diff.replaceAll('s3cret', '<masked>'))
})
