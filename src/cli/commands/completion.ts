import { bareCall } from '../../protocol/calls.ts'
import { askFor, type ClientOptions } from '../client.ts'
import { type Command, command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { writeOut } from '../terminal.ts'
import { partOptions, spellingsOf } from '../words.ts'
import { exec } from './exec.ts'

// Bash splits `--out=json` into three words, so the script splits the line itself.
const BASH = `_muster() {
  local line=\${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local IFS=$'\\n'
  COMPREPLY=($(muster completion --list -- "\${words[@]:1}" 2>/dev/null))
}
complete -o default -F _muster muster
`

const ZSH = `_muster() {
  compset -P '--*='
  compadd -- \${(f)"$(muster completion --list -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"}
}
compdef _muster muster
`

/** Completions are put on the command line, so they may hold no character that is special to the shell. */
const HARMLESS = /^[\p{L}\p{M}\p{N}_.:@+=~-]+$/u

/** `everyCommand` and `findCommand` come from the catalogue, which loads this module. */
export function completionCommand(
  everyCommand: () => Promise<Command[]>,
  findCommand: (argv: string[]) => Promise<Command | undefined>,
): Command {
  return command({
    name: 'completion',
    words: '[SHELL...]',
    summary: 'Print a script that completes commands, functions and ids',
    options: { list: { type: 'boolean', hidden: true }, 'config-dir': { type: 'string', alias: 'c', hidden: true } },
    examples: [
      ['source <(muster completion bash)', 'In ~/.bashrc'],
      ['source <(muster completion zsh)', 'In ~/.zshrc, after compinit'],
    ],
    async run(options, words) {
      if (options.list) {
        const { before, partial, kept } = atCursor(words)
        const all = await candidates(before, partial, await findCommand(before), await everyCommand())
        const fitting = new Set(all.filter((word) => word.startsWith(partial) && HARMLESS.test(word)))
        writeOut([...fitting].map((word) => `${kept}${word}\n`).join(''))
        return EXIT.ok
      }
      const [shell = 'bash'] = words
      if (shell !== 'bash' && shell !== 'zsh') throw usageError(`'${shell}' is neither bash nor zsh.`, 'completion')
      writeOut(shell === 'bash' ? BASH : ZSH)
      return EXIT.ok
    },
  })
}

/** Bash replaces only what follows the `=` of `--out=js`, but all of the list `web1,we`, whose start is therefore kept. */
function atCursor(words: string[]) {
  const [, option, kept = '', partial = ''] = /^(?:(--[\w-]+)=)?(.*,)?(.*)$/s.exec(words.at(-1) ?? '') ?? []
  return { before: [...words.slice(0, -1), ...(option ? [option] : [])], partial, kept }
}

async function candidates(before: string[], partial: string, named: Command | undefined, all: Command[]) {
  const { name, options: specs } = named ?? exec
  const { options, words } = partOptions(before, specs)
  const given = (key: string) => options.findLast((option) => option.name === key)?.value
  const client = { 'config-dir': given('config-dir'), 'data-dir': given('data-dir'), 'log-level': undefined }
  if (partial.startsWith('-')) return [...spellingsOf(specs)].flatMap(([text, key]) => (specs[key]?.hidden ? [] : text))

  const last = options.at(-1)
  const open = last?.name !== undefined && last.value === undefined ? specs[last.name] : undefined
  if (open?.type === 'string') return open.choices?.map(String) ?? (name === 'key' ? ids(client, true) : [])

  const nextWords = all
    .map((other) => other.name.split(' '))
    .flatMap((parts) => (words.every((word, index) => parts[index] === word) ? (parts[words.length] ?? []) : []))
  const position = words.length - (named ? name.split(' ').length : 0)
  if (!named && words.length > 0 && nextWords.length > 0) return nextWords
  if (position === 0 && ['exec', 'why', 'cp'].includes(name)) return [...nextWords, ...(await ids(client, false))]
  if ((name === 'exec' && position === 1) || (name === 'call' && position === 0)) return functions()
  if (position === 0 && named?.words === 'JID') return jids(client)
  return nextWords
}

async function ids(client: ClientOptions, anyState: boolean): Promise<string[]> {
  const replies = await askFor(client, { type: 'key-list' }, 'keys').catch(() => [])
  return replies.flatMap(({ keys }) => keys.flatMap(({ id, state }) => (anyState || state === 'accepted' ? id : [])))
}

async function jids(client: ClientOptions): Promise<string[]> {
  const replies = await askFor(client, { type: 'job-list', limit: 20 }, 'jobs').catch(() => [])
  return replies.flatMap(({ jobs }) => jobs.map(({ jid }) => jid))
}

async function functions(): Promise<string[]> {
  const { callLocally } = await import('../local-call.ts')
  const { defaultSettings } = await import('../../config/settings.ts')
  const settings = defaultSettings({ dataDir: '', id: 'local', logLevel: 'silent' })
  const call = bareCall('sys.list_functions')
  const { value } = await callLocally(settings, [call], new AbortController().signal)
  return Array.isArray(value) ? value.map(String) : []
}
