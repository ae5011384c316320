import { readdirSync, realpathSync, statSync } from 'node:fs'
import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { typedCall } from '../../protocol/calls.ts'
import { RECEIVE } from '../../protocol/files.ts'
import { toValue } from '../../value/value.ts'
import { askFor, clientOptions, currentUser } from '../client.ts'
import { command, usageError } from '../command.ts'
import { asyncOption, followJob, startJob } from '../follow.ts'
import { reportOptions } from '../job-report.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { ignored, saltCommonOptions } from '../salt-options.ts'
import { readSubmission, readTarget, submissionOptions, targetOptions } from '../submission.ts'

interface Source {
  /** The source's path below DEST. */
  name: string
  /** Null for a folder. */
  local: string | null
}

const cp = command({
  name: 'cp',
  words: 'TARGET SOURCE... DEST',
  checksWords: true,
  summary: 'Copy files from this master to the minions that match a target',
  details:
    'DEST is a folder if it exists as one, ends in a slash, or gets more than one file. Folders are copied whole.\n' +
    'Exit status: 0 if every target is ok, 1 if any is not, 2 if nothing was sent, 64 for wrong usage.',
  options: {
    ...targetOptions,
    ...submissionOptions,
    ...asyncOption,
    ...reportOptions,
    ...outputOptions,
    ...clientOptions,
    ...saltCommonOptions,
    chunked: ignored('boolean', 'files of any size are streamed'),
    'no-compression': ignored('boolean', 'muster does not compress', 'n'),
  },
  examples: [
    ["muster cp 'web*' nginx.conf /etc/nginx/nginx.conf", 'Replace one file'],
    ["muster cp '*' -b 10% release.tgz certs /srv/app/", 'Send a file and a folder, a tenth of the fleet at a time'],
  ],
  async run(options, [expression, ...words]) {
    const dest = words.pop()
    if (expression === undefined || dest === undefined || words.length === 0)
      throw usageError('give a TARGET, at least one SOURCE, and a DEST.', 'cp')
    if (!path.win32.isAbsolute(dest)) throw usageError(`DEST must be an absolute path, and '${dest}' is not.`, 'cp')
    const draft = readSubmission(readTarget(expression, options), [], options)
    const sources = listSources(words)
    const output = await openOutput(options)

    const paths = sources.flatMap(({ local }) => local ?? [])
    const staged = await askFor(options, { type: 'files', query: { type: 'stage', paths } }, 'file')
    const sent = sources.map(({ name, local }) => ({ name, file: local && staged.shift()?.file }))
    const call = typedCall(RECEIVE, [toValue(sent), dest])
    const submission = { ...draft, calls: [call] }
    const request = { type: 'exec', submission, user: currentUser(), stream: false } as const
    const detach = options.async === true
    return (detach ? startJob : followJob)({ ...request, detach }, options, output)
  },
})

export const commands = [cp]

function listSources(words: string[]): Source[] {
  const sources = new Map<string, Source>()
  const add = (file: string, name: string, above: string[]): void => {
    const local = realpathSync(file)
    const found = statSync(local)
    if (!found.isFile() && !found.isDirectory()) throw new Error(`${file} is neither a regular file nor a folder`)
    if (above.includes(local)) throw new Error(`${file} is a link to a folder above it`)
    if (sources.has(name)) throw new Error(`another source is named ${name} too`)
    if (sources.size >= limits.sentFilesMax)
      throw new Error(`there are over ${limits.sentFilesMax} files. Send an archive`)
    sources.set(name, { name, local: found.isFile() ? local : null })
    if (found.isDirectory())
      for (const entry of readdirSync(local).sort()) add(path.join(file, entry), `${name}/${entry}`, [...above, local])
  }
  for (const word of words) {
    try {
      add(word, path.basename(path.resolve(word)), [])
    } catch (error) {
      const missing = codeOf(error) === 'ENOENT' && statSync(word, { throwIfNoEntry: false }) === undefined
      throw new MusterError(
        'unavailable',
        `cannot send ${word}: ${missing ? 'there is no such file' : messageOf(error)}.`,
      )
    }
  }
  return [...sources.values()]
}
