import { MusterError } from '../../base/errors.ts'
import { BACKENDS, type Backend } from '../../config/source-settings.ts'
import type { Arguments } from '../../functions/declare.ts'
import { listOf, oneOf, text } from '../../functions/params.ts'
import { Backends } from '../../sources/backends.ts'
import { declare, type RunnerContext } from '../runner.ts'
import { Revisions } from './revisions.ts'

const chosen = { backend: listOf(oneOf(...BACKENDS.keys())).optional() }
const listed = { saltenv: text().default('base'), ...chosen }

function backendsOf({ backend }: Arguments<typeof chosen>, { master }: RunnerContext): Backend[] {
  const { backends } = master.settings.states.sources
  return backends.filter((each) => backend?.some((name) => BACKENDS.get(name) === each) ?? true)
}

async function revisionOf({ master, signal, notice }: RunnerContext) {
  const revisions = master.bulk?.revisions
  const revision = await revisions?.newest(signal)
  for (const warning of revisions?.warnings() ?? []) notice(warning)
  return revision ?? null
}

async function listing(args: Arguments<typeof listed>, context: RunnerContext) {
  const served = new Backends(context.master.settings)
  return served.environment(args.saltenv, await revisionOf(context), backendsOf(args, context)).list('')
}

export const update = declare({
  name: 'fileserver.update',
  help: 'Fetch the git remotes of the files and the pillar now. It fails if one cannot be fetched.',
  params: { ...chosen, remotes: listOf(text()).optional() },
  async run({ backend, remotes }, { master, notice, fail }) {
    const revisions = master.bulk?.revisions
    const git = revisions instanceof Revisions ? revisions.git : undefined
    if (!git || backend?.every((name) => name === 'roots')) return true
    const named = (word: string) => {
      const found = git.remotes.filter(({ name, access }) => name === word || access.url === word)
      if (found.length > 0) return found
      throw new MusterError(
        'usage',
        `There is no such remote. They are: ${git.remotes.map(({ name }) => name).join(', ')}`,
      )
    }
    const failures = await git.update(remotes?.flatMap(named))
    for (const warning of git.warnings()) notice(warning)
    if (failures.length > 0) fail()
    return failures.length === 0
  },
})

export const envs = declare({
  name: 'fileserver.envs',
  help: 'List the environments that this master serves.',
  params: chosen,
  run: async (args, context) =>
    new Backends(context.master.settings).environments(await revisionOf(context), backendsOf(args, context)),
})

export const fileList = declare({
  name: 'fileserver.file_list',
  help: 'List the files of an environment.',
  params: listed,
  run: async (args, context) => (await listing(args, context)).files,
})

export const dirList = declare({
  name: 'fileserver.dir_list',
  help: 'List the folders of an environment.',
  params: listed,
  run: async (args, context) => (await listing(args, context)).dirs,
})
