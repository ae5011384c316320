import { execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { writeFiles } from '../../test/states/masterless.ts'

/** A git repository whose first branch is master. */
export function repository(dir: string) {
  const git = (...words: string[]) =>
    execFileSync('git', ['-C', dir, '-c', 'user.name=test', '-c', 'user.email=test@localhost', ...words], {
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim()
  mkdirSync(dir, { recursive: true })
  git('init', '--initial-branch=master')
  return {
    dir,
    url: `file://${dir}`,
    git,
    /** Gives the new commit. */
    commit(files: Record<string, string>, ...options: string[]): string {
      writeFiles(dir, files)
      git('add', '--all')
      git('commit', '--message=change', ...options)
      return git('rev-parse', 'HEAD')
    },
  }
}
