// What holds for every state that touches files, over generated trees with links, odd names, odd bytes and odd modes.
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { userInfo } from 'node:os'
import { dirname, join, relative } from 'node:path'
import fc from 'fast-check'
import { expect, onTestFinished, test, vi } from 'vitest'
import { catalog } from '../../src/features/list.ts'
import { rawPath } from '../../src/os/files/raw-bytes.ts'
import { realPath } from '../../src/os/files/real-path.ts'
import type { Difference, Plan } from '../../src/states/plan.ts'
import { holds } from '../support/property.ts'
import { snapshot } from './file-trees.ts'
import { masterless, writeFiles } from './masterless.ts'

type Node =
  | { kind: 'file'; content: string; mode: number }
  | { kind: 'link'; target: string }
  | { kind: 'directory'; entries: Record<string, Node>; mode: number }

const isRoot = process.geteuid?.() === 0
const user = isRoot ? 'nobody' : userInfo().username

const LINES = ['port=1', '#port=2', '  port=3', '', '# <', '# >', 'caf\xe9', 'caf\xc3\xa9 \xff', 'a\rb', 'x: y']
const content = fc
  .tuple(
    fc.array(fc.tuple(fc.constantFrom(...LINES), fc.constantFrom('\n', '\r\n')), { maxLength: 6 }),
    fc.constantFrom('', 'end\xfe'),
  )
  .map(([lines, last]) => lines.flat().join('') + last)

const file = fc.record({
  kind: fc.constant('file' as const),
  content,
  mode: fc.constantFrom(0o644, 0o600, 0o4755, 0o604),
})
const link = fc.record({
  kind: fc.constant('link' as const),
  target: fc.constantFrom('$CASE/outside', '$CASE/outside/a', '$CASE/outside/none', '../outside', '..', 'a', 'name'),
})
const directory = (depth: number): fc.Arbitrary<Node> =>
  fc.record({
    kind: fc.constant('directory' as const),
    entries: fc.dictionary(
      fc.constantFrom('a', 'a', 'sub', 'sub', '-rf', 'b c', 'café', 'new\nline', 'l\udce9', '*', 'back\\slash'),
      depth > 0 ? fc.oneof(file, link, directory(depth - 1)) : fc.oneof(file, link),
      { maxKeys: 4, noNullPrototype: true },
    ),
    mode: fc.constantFrom(0o755, 0o700, 0o2775, isRoot ? 0o500 : 0o711),
  })

const mostly = (usual: fc.Arbitrary<Node>) =>
  fc.oneof({ arbitrary: usual, weight: 5 }, file, link, directory(1), fc.constant(null))

function plant(path: string, node: Node | null, root: string): void {
  if (!node) return
  if (node.kind === 'link') fs.symlinkSync(node.target.replace('$CASE', root), rawPath(path))
  else if (node.kind === 'file') fs.writeFileSync(rawPath(path), node.content, 'latin1')
  else {
    fs.mkdirSync(rawPath(path))
    for (const [name, each] of Object.entries(node.entries)) plant(join(path, name), each, root)
  }
  if (node.kind !== 'link') fs.chmodSync(rawPath(path), node.mode)
}

const KEY = `user: ${userInfo().username}, config: $NAME`

const FILE_STATES = [
  `file.managed: [contents: new, mode: 640, user: ${user}]`,
  'file.managed: [source: salt://site/a, follow_symlinks: false]',
  'file.managed: [replace: false, mode: 600]',
  'file.managed: [contents: new, check_cmd: "false"]',
  'file.serialize: [dataset: {a: 1}]',
  'file.touch: [atime: 4000000000, mtime: 1]',
  'file.replace: [pattern: "^port=.*", repl: port=9, append_if_not_found: true]',
  'file.replace: [pattern: port, repl: ports]',
  'file.append: [text: [port=1, "two\\nlines"]]',
  'file.prepend: [text: first, header: true]',
  'file.blockreplace: [marker_start: "# <", marker_end: "# >", content: in, prepend_if_not_found: true]',
  'file.comment: [regex: ^port]',
  'file.uncomment: [regex: port]',
  'file.line: [mode: replace, match: port, content: "one\\nport=9"]',
  'file.line: [mode: ensure, after: port=1, content: port=10]',
  'file.line: [mode: delete, match: port]',
  'file.keyvalue: [key: port, value: 9, uncomment: "# ", append_if_not_found: true]',
  `ssh_auth.present: [name: AAAA, ${KEY}]`,
  `ssh_known_hosts.present: [name: host, enc: ssh-rsa, key: AAAA, ${KEY}]`,
]

const TREE_STATES = [
  'file.absent: []',
  'file.pruned: [ignore_errors: true]',
  `file.directory: [user: ${user}, dir_mode: 750, file_mode: 640, recurse: [user, mode]]`,
  'file.directory: [clean: true, force: true, exclude_pat: "*a"]',
  'file.directory: [backupname: $NAME.bak, allow_symlink: false]',
  `file.recurse: [source: salt://site, user: ${user}, file_mode: 640]`,
  'file.recurse: [source: salt://site, clean: true, keep_symlinks: true, force_symlinks: true]',
  'file.symlink: [target: ../outside, force: true]',
  'file.symlink: [target: elsewhere, backupname: name.bak]',
  `file.copy: [source: $SOURCE, force: true, user: ${user}]`,
  'file.rename: [source: $SOURCE, force: true]',
  `archive.extracted: [source: $TAR, enforce_toplevel: false, user: ${user}]`,
  'archive.extracted: [source: $TAR, enforce_toplevel: false, force: true]',
  'archive.extracted: [source: $TAR, enforce_toplevel: false, clean: true]',
]

/** These take a link at `name` for the thing itself. The others mean what it leads to. */
const OWNS_LINK = /absent|pruned|symlink:|copy|rename|_symlinks?: false|directory.*force/

function differencesOf(plan: Plan): Difference[] {
  if (plan.kind === 'steps')
    return plan.steps.flatMap((step) => (typeof step === 'function' ? [] : differencesOf(step)))
  return plan.kind === 'change' ? plan.differences : []
}

/** A line of a snapshot, in the terms of a difference. */
function described(line: string | undefined) {
  if (line === undefined) return null
  const [, mode = '', uid, gid, body = ''] = /^(\d+) (\d+):(\d+) (.*)$/s.exec(line) ?? []
  return {
    type: mode.startsWith('4') ? 'directory' : mode.startsWith('12') ? 'link' : 'file',
    mode: Number.parseInt(mode, 8) & 0o7777,
    uid: Number(uid),
    gid: Number(gid),
    target: body.slice('-> '.length),
    sha256: createHash('sha256').update(body, 'latin1').digest('hex'),
    mtimeMs: undefined,
  }
}

type Snapshot = ReturnType<typeof snapshot>

function expectAccount(differences: Difference[], root: string, before: Snapshot, after: Snapshot): void {
  const paths = differences.map(({ name }) => relative(root, name))
  const fits = (line: string | undefined, told: unknown, what: string) =>
    told
      ? expect(described(line), what).toMatchObject({ ...told, mtimeMs: undefined })
      : expect(line, what).toBeUndefined()
  for (const [index, path] of paths.entries()) {
    if (paths.indexOf(path) === index) fits(before[path], differences[index]?.old, `what the plan found at ${path}`)
    if (paths.lastIndexOf(path) === index) fits(after[path], differences[index]?.new, `what the plan leaves at ${path}`)
  }
  // A directory that is removed, moved or copied stands for all in it.
  const isPlanned = (changed: string) => paths.some((path) => `${changed}/`.startsWith(`${path}/`))
  const changed = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path])
  expect(
    changed.filter((path) => !isPlanned(path)),
    'no change is missing from the plan',
  ).toEqual([])
}

test.each([...FILE_STATES, ...TREE_STATES])('%s', async (state) => {
  const [module = '', fun = ''] = state.split(/[.:]/)
  const planning = vi.spyOn(await catalog.states.find(module, fun), 'plan')
  onTestFinished(() => planning.mockRestore())
  const host = masterless({ 'salt/site/a': 'a\n', 'salt/site/sub/a': 'b\n', 'salt/site/sub/sub/café': '' })
  fs.symlinkSync('a', join(host.dir, 'salt/site/b c'))
  const atName = mostly(FILE_STATES.includes(state) ? file : directory(2))
  const atSource = state.includes('$TAR') ? directory(2) : fc.oneof(directory(2), file, link)

  const property = fc.asyncProperty(atName, atSource, async (old, source) => {
    const root = fs.realpathSync(fs.mkdtempSync(join(host.dir, 'case-')))
    const [name, from] = [join(root, 'in/name'), join(root, 'in/source')]
    writeFiles(root, { 'outside/a': 'port=1\n', 'outside/sub/a': 'secret', 'in/a': 'port=1\n' })
    plant(name, old, root)
    plant(from, source, root)
    if (state.includes('$TAR')) execFileSync('tar', ['-cf', `${root}.tar`, '-C', from, '.'])
    const sls = `${name}: {${state}}`.replaceAll('$NAME', name).replace('$SOURCE', from).replace('$TAR', `${root}.tar`)
    const apply = async (...words: string[]) => (await host.applyText(sls, ...words))[0]
    const meant = OWNS_LINK.test(state) ? name : await realPath(name).catch(() => name)
    // A state that is pointed at all of its own surroundings has no outside.
    fc.pre(meant !== root && meant !== dirname(name))
    const own = [name, meant, ...(state.includes('rename') ? [from] : [])].map((path) => relative(root, path))
    const isOutside = ([path]: [string, string]) =>
      !own.some((each) => path === `${each}.bak` || `${path}/`.replace('.bak/', '/').startsWith(`${each}/`))
    const [before, wasThere] = [snapshot(root), fs.existsSync(name)]

    const predicted = await apply('test=True')
    expect(snapshot(root), 'a test run changes nothing').toEqual(before)

    const done = await apply()
    const after = snapshot(root)
    expect(Object.entries(after).filter(isOutside), 'nothing outside changes').toEqual(
      Object.entries(before).filter(isOutside),
    )
    if (!done?.result) {
      expect(after, `a failure changes nothing: ${done?.comment}`).toEqual(before)
      // A test run runs no check_cmd, and allows for a file that an earlier state would make.
      if (wasThere && !state.includes('check_cmd')) expect(predicted?.result, done?.comment).toBe(false)
      return
    }
    if (!module.startsWith('ssh'))
      expectAccount(differencesOf(await planning.mock.results.at(-1)?.value), root, before, after)
    const hasChanges = Object.keys(done.changes).length > 0
    expect(predicted?.result, 'a test run predicts the result').toBe(hasChanges ? null : true)
    if (!hasChanges) expect(after, 'no change goes unreported').toEqual(before)
    if (!JSON.stringify(predicted?.changes).includes('newfile')) expect(predicted?.changes).toEqual(done.changes)
    else if (state.includes('recurse')) expect(Object.keys(predicted?.changes ?? {})).toEqual(Object.keys(done.changes))

    const again = await apply()
    expect([again?.result, again?.changes], `a second run: ${again?.comment}`).toEqual([true, {}])
    expect(snapshot(root)).toEqual(after)
  })
  await holds(property, 5)
})

test.each([
  'replace: [pattern: "^port=.*", repl: "port=9\\nport=9", count: 1, backup: false]',
  'replace: [pattern: "^ *#?port=.*\\\\n", repl: "", backup: false]',
  'line: [mode: insert, location: start, content: port=9]',
  'comment: [regex: port, ignore_missing: true, backup: false]',
  'keyvalue: [key: port, value: 9, prepend_if_not_found: true]',
])('file.%s keeps every other line byte for byte', async (state) => {
  const host = masterless()
  const path = join(host.dir, 'f')
  const others = (text: string) => text.split(/(?<=\n)/).filter((line) => line && !line.includes('port='))
  const property = fc.asyncProperty(content, async (text) => {
    fs.writeFileSync(path, text, 'latin1')
    await host.applyText(`${path}: {file.${state.replace('[', '[unless: "false", ')}}`)
    const edited = fs.readFileSync(path, 'latin1')
    expect(others(edited)).toEqual(others(text))
    if (text.includes('\n'))
      for (const end of [/\r\n/, /(?<!\r)\n/]) if (!end.test(text)) expect(edited).not.toMatch(end)
  })
  await holds(property, 10)
})
