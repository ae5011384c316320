// Writes docs/functions.md from the declarations. Run it with `npm run docs:functions`.

import { writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { catalog } from '../src/features/list.ts'
import { usage } from '../src/functions/declare.ts'
import { Registry } from '../src/functions/registry.ts'
import { commandParams } from '../src/modules/shared/command.ts'

export const PAGE = new URL('../docs/functions.md', import.meta.url)

const INTRODUCTION = `# Functions

What a job can call on a minion. \`muster call sys.doc NAME\` adds each parameter's type, and covers [plug-ins](plug-ins.md).
\`npm run docs:functions\` generates this page.

An argument is read by its parameter's type, so text stays as typed. \`KEY=VALUE\` is a keyword only where the function
takes \`KEY\`. A function fails when it throws, sets a retcode, or returns a dict whose \`result\` or \`success\` is false.
`

const NOTES: Record<string, string> = {
  archive: "These run the host's `tar`, `gzip`, `zip` and `unzip`.",
  cmd: `A command [ends with all that it started](outcomes.md#a-jobs-processes) on a cancel or at \`timeout\`; its output so far is kept.
Output that is not UTF-8 stays bytes. Output past the limit is cut, says so, and fails the host. \`output_loglevel\`,
\`use_vt\` and, outside \`cmd.script\` and templates, \`saltenv\` are accepted and change nothing. On Windows the shell is \`cmd.exe\`, or PowerShell with
\`shell=powershell\`; \`runas\`, \`group\` and \`umask\` do not work there. [Windows](windows.md) says what was tried.

Except in \`exec_code\`, \`template=jinja\` first renders the command and \`cwd\`, or the script, with grains and pillar.

OPTIONS stands for \`${usage({ name: '', help: '', params: commandParams }).slice(1, -1)}\`.`,
  file: 'Paths are absolute, or start with `~/`. An edit [keeps](file-states.md#what-a-rewritten-file-keeps) the owner, mode, extended attributes and hard links.',
  grains: `Later sources win: the host, the file \`grains\` in the config directory (which \`grains.setval\` writes), plug-ins,
then \`grains\` in the config. None changes \`id\` or \`site\`. \`fqdn\` comes from the host's name and \`/etc/hosts\`, never from DNS.`,
  pkg: 'Uses apt, dnf or yum. The tests run apt and dnf for real; yum, and `hold` under dnf (which needs its versionlock plug-in), have not been run.',
  publish:
    'Every target is in the return. One that gave none has `Minion did not return. [OUTCOME: REASON]`. The call fails unless all are `ok`.',
  saltutil: '`saltutil.cmd` accounts for its targets as `publish.publish` does.',
  service: 'Uses systemd where it runs, else `/etc/init.d`. [Services](host-states.md#services) has the rules.',
  system: "`wait=True` needs Linux's boot id.",
}

export async function functionReference(): Promise<string> {
  const registry = new Registry(catalog.functions)
  const sections = [INTRODUCTION]
  for (const module of await registry.modules()) {
    const rows = (await registry.list([module])).map((declaration) => {
      const signature = usage(declaration).replace(/cwd=None, stdin=.*saltenv=None/, 'OPTIONS')
      return `| \`${signature}\` | ${declaration.help} |\n`
    })
    const note = NOTES[module] ? `${NOTES[module]}\n\n` : ''
    sections.push(`## ${module}\n\n${note}| Function | What it does |\n| --- | --- |\n${rows.join('')}`)
  }
  return sections.join('\n')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, await functionReference())
