// What a new owner does to a file's set-uid and set-gid bits, and which paths get one.
import { execSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { masterless } from '../../test/states/masterless.ts'

/** `from/tool` is set-uid and set-gid, and belongs to 1001. */
function withTool() {
  const host = masterless({ 'from/tool': 'a' })
  const sh = (command: string) => execSync(command, { cwd: host.dir, encoding: 'utf8' }).trim()
  sh('chown 1001:1001 from/tool && chmod 6755 from/tool && tar -cf tool.tar from')
  return {
    sh,
    shown: (path: string) => sh(`stat -c '%a %u:%g' ${path}`),
    async apply(state: string) {
      const [result] = await host.applyText(`a: {${state}}`)
      expect(result?.result, result?.comment).toBe(true)
      expect((await host.applyText(`a: {${state}}`))[0]?.changes).toEqual({})
      return result?.comment
    },
  }
}

const COPY = 'file.copy: [name: $DIR/to, source: $DIR/from/tool'

test.each([
  [`${COPY}]`, 'to', '755 0:0', true],
  [`${COPY}, user: 1001, group: 1002]`, 'to', '4755 1001:1002', true],
  [`${COPY}, mode: 4755]`, 'to', '4755 0:0', false],
  [`${COPY}, preserve: true]`, 'to', '6755 1001:1001', false],
  ['file.managed: [name: $DIR/from/tool, group: 1002]', 'from/tool', '4755 1001:1002', true],
  ['file.directory: [name: $DIR/from, user: 1002, recurse: [user]]', 'from/tool', '2755 1002:1001', true],
  ['archive.extracted: [name: $DIR, source: $DIR/tool.tar, user: 1002]', 'from/tool', '2755 1002:1001', true],
  ['archive.extracted: [name: $DIR/to, source: $DIR/tool.tar, user: 1002]', 'to/from/tool', '6755 1002:1001', false],
])('%s leaves %s as %s', async (state, path, expected, warns) => {
  const { apply, shown } = withTool()
  expect([(await apply(state))?.includes('loses its set-uid'), shown(path)]).toEqual([warns, expected])
})

test("a forced copy and a link are the agent's, unless preserve or user says otherwise", async () => {
  const { apply, shown, sh } = withTool()
  sh('touch to && ln -s to link && chown -h 1002:1002 to link')
  await apply(`${COPY}, force: true]`)
  await apply('file.symlink: [name: $DIR/link, target: to]')
  expect(['to', 'link'].map(shown)).toEqual(['755 0:0', '777 0:0'])
  expect(await apply('file.copy: [name: $DIR/tree, source: $DIR/from, preserve: true]')).toContain(
    'keeps its own owner',
  )
  expect(shown('tree/tool')).toBe('6755 1001:1001')
})

test('an archive names what keeps its owner among its files', async () => {
  const { apply, shown, sh } = withTool()
  sh('touch from/log && chmod 600 from/log')
  expect(await apply('archive.extracted: [name: $DIR, source: $DIR/tool.tar, user: 1001]')).toContain(
    'such as from/log',
  )
  expect(shown('from/log')).toBe('600 0:0')
})
