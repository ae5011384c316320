// Which branch, tag or commit of a remote is which environment.
import type { GitRemote } from '../config/source-settings.ts'
import type { Refs } from './git-mirror.ts'

/** Stands for every environment that has no commit of its own. Git allows no ref of this name. */
export const ANY_OTHER = '*'

const PREFIXES = { branch: 'refs/heads/', tag: 'refs/tags/', sha: '' }

export function isExposed({ allow, deny }: GitRemote, env: string): boolean {
  const matches = (pattern: RegExp) => pattern.test(env)
  return !deny.some(matches) && (allow.length === 0 || allow.some(matches))
}

/** The refs in the config that look like commit ids. */
export function namedCommits({ base, allRef, fallbackRef, environments }: GitRemote): string[] {
  const refs = [base, allRef, fallbackRef, ...[...environments.values()].map(({ ref }) => ref)]
  return refs.flatMap((ref) => (ref && /^[0-9a-f]{7,40}$/.test(ref) ? ref : []))
}

/** Each environment's commit, in the order of their names. */
export function commitsOf(remote: GitRemote, refs: Refs): [string, string][] {
  const commitOf = (ref: string | null) =>
    ref === null ? undefined : remote.refTypes.map((type) => refs.get(PREFIXES[type] + ref)).find(Boolean)
  const wanted = refsByEnvironment(remote, refs)
  const commits = [...wanted.keys()]
    .filter((env) => isExposed(remote, env))
    .sort()
    .map((env) => [env, commitOf(remote.allRef ?? wanted.get(env) ?? null)])
  return [...commits, [ANY_OTHER, commitOf(remote.allRef ?? remote.fallbackRef)]].flatMap(
    ([env, commit]): [string, string][] => (env && commit ? [[env, commit]] : []),
  )
}

/** A ref that the config assigns to an environment is not also an environment under its own name. */
function refsByEnvironment(remote: GitRemote, refs: Refs): Map<string, string> {
  const configured = new Map([['base', remote.base]])
  for (const [env, { ref }] of remote.environments) if (ref) configured.set(env, ref)
  const taken = new Set(configured.values())
  const prefixes = remote.mapsRefs ? remote.refTypes.map((type) => PREFIXES[type]).filter(Boolean) : []
  const names = [...refs.keys()].flatMap((ref) =>
    prefixes.filter((prefix) => ref.startsWith(prefix)).map((prefix) => ref.slice(prefix.length)),
  )
  const own = names.filter((name) => !taken.has(name)).map((name): [string, string] => [name, name])
  return new Map([...own, ...configured])
}
