import { expect, test } from 'vitest'
import { muster, temporaryDir } from './scripted-agent.ts'

test.each([
  ['job re', 'retry\nresume\n'],
  ['web1 test.pi', 'test.ping\n'],
  ['web1 test.ping,cmd.scr', 'test.ping,cmd.script\n'],
  ['web1 test.ping --out=gr', 'grouped\n'],
  ['web1 test.ping --out gr', 'grouped\n'],
])('completes %s', async (line, expected) => {
  const { stdout } = await muster(['completion', '--list', '--', '-c', temporaryDir(), ...line.split(' ')]).done
  expect(stdout).toBe(expected)
})
