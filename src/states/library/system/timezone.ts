import { existsSync } from 'node:fs'
import { readFile, readlink, rename, rm, symlink } from 'node:fs/promises'
import { MusterError } from '../../../base/errors.ts'
import { flag, text } from '../../../functions/params.ts'
import { replaceFile } from '../../../os/files/replace-file.ts'
import { runTool } from '../../../os/processes/program.ts'
import { readSystemFile } from '../../../os/system-file.ts'
import { declareState } from '../../declare.ts'
import { change, unchanged } from '../../plan.ts'

const LOCALTIME = '/etc/localtime'

async function isInForce(zone: string, file: string): Promise<boolean> {
  const link = await readlink(LOCALTIME).catch(() => null)
  if (link !== null) return link.endsWith(`/zoneinfo/${zone}`)
  return existsSync(LOCALTIME) && (await readFile(LOCALTIME)).equals(await readFile(file))
}

async function setZone(zone: string, file: string): Promise<void> {
  const draft = `${LOCALTIME}.muster`
  await rm(draft, { force: true })
  await symlink(file, draft)
  await rename(draft, LOCALTIME)
  if (existsSync('/etc/timezone')) await replaceFile('/etc/timezone', `${zone}\n`)
}

export const system = declareState({
  name: 'timezone.system',
  help: "Set the host's time zone, and whether its hardware clock keeps UTC.",
  params: { name: text(), utc: flag().default(true) },
  async plan({ name, utc }, context) {
    const file = `/usr/share/zoneinfo/${name}`
    if (name.includes('..') || !existsSync(file)) throw new MusterError('failed', `This host has no time zone ${name}.`)
    const changes = {
      ...(!(await isInForce(name, file)) && { timezone: name }),
      ...((await readSystemFile('/etc/adjtime')).endsWith('LOCAL') === utc && { utc }),
    }
    if (Object.keys(changes).length === 0) return unchanged(`The time zone is ${name}`)
    const old = { link: await readlink(LOCALTIME).catch(() => null), utc: 'utc' in changes ? !utc : utc }
    const difference = { resource: 'time zone', name: LOCALTIME, old, new: { link: file, utc } }
    return change(difference, [`Time zone ${name}`, 'set'], changes, async () => {
      if ('timezone' in changes) await setZone(name, file)
      if ('utc' in changes) await runTool(['timedatectl', 'set-local-rtc', String(!utc)], context.session.host)
    })
  },
})
