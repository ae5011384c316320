// A masterless host with a directory that a shell script fills, and the three ways in which one state can end there.
import { execSync } from 'node:child_process'
import { lstatSync, mkdirSync, readFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, vi } from 'vitest'
import { pathsIn, snapshot } from './file-trees.ts'
import { brief, masterless } from './masterless.ts'

export const me = userInfo()
export const isRoot = me.uid === 0

/** An owner that this process can give a file. As far as its rights allow, that is not its own. */
export const other = isRoot
  ? { uid: 4001, gid: 4002 }
  : { uid: me.uid, gid: process.getgroups?.().find((gid) => gid !== me.gid) ?? me.gid }

/** The script runs in a new directory, for which `$W` stands in a state. `files` are beside that, and not watched. */
export function preparedHost(script = ':', files: Record<string, string> = {}, config: Record<string, unknown> = {}) {
  const host = masterless(files, config)
  const at = (path = '') => join(host.dir, 'w', path)
  const sh = (command: string) => execSync(`set -e; umask 022; ${command}`, { cwd: at(), encoding: 'utf8' })
  mkdirSync(at())
  sh(script)

  const apply = (state: string, ...words: string[]) => host.applyText(`a: {${state}}`.replaceAll('$W', at()), ...words)

  async function applyInVain(state: string, ...words: string[]) {
    const before = snapshot(at())
    const results = await apply(state, ...words)
    expect(snapshot(at())).toEqual(before)
    return results
  }

  /** The state has nothing to do, and does nothing. */
  async function holds(state: string) {
    const results = await applyInVain(state)
    expect(brief(results), results[0]?.comment).toBe('a')
  }

  return {
    ...host,
    at,
    sh,
    apply,
    holds,
    paths: (path = '') => pathsIn(at(path)).join(' '),
    text: (path: string) => readFileSync(at(path), 'utf8'),
    modes: (paths: string) => paths.replace(/\S+/g, (path) => (lstatSync(at(path)).mode & 0o7777).toString(8)),
    owners: (paths: string) => paths.replace(/\S+/g, (path) => `${lstatSync(at(path)).uid}:${lstatSync(at(path)).gid}`),
    /** A test run foresees a change and makes none, the run reports one, and then the state holds. */
    async converges(state: string) {
      const predicted = await applyInVain(state, 'test=True')
      expect(brief(predicted), predicted[0]?.comment).toBe('a?')
      const done = await apply(state)
      expect(brief(done), done[0]?.comment).toBe('a*')
      await holds(state)
      return done[0]?.changes
    },
    /** The state fails, and changes nothing. */
    async fails(state: string, cause: string) {
      expect(await applyInVain(state)).toMatchObject([{ result: false, comment: expect.stringContaining(cause) }])
    },
    /** For this test, a shell script that runs in the directory takes the place of a program. */
    standIn(program: string, body: string) {
      host.write({ [`bin/${program}`]: `#!/bin/sh\ncd '${at()}'\n${body}\n` })
      sh(`chmod +x ../bin/${program}`)
      vi.stubEnv('PATH', `${host.dir}/bin:${process.env.PATH}`)
      onTestFinished(() => void vi.unstubAllEnvs())
    },
  }
}
