// Package sources, for apt, dnf and yum.
import { MusterError } from '../../base/errors.ts'
import { text } from '../../functions/params.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { declareState, type StateContext } from '../declare.ts'
import { type Plan, steps, upkeep } from '../plan.ts'
import { combine } from '../result.ts'
import { manageApt, removeApt } from './pkgrepo/apt.ts'
import { params, type RepoArguments } from './pkgrepo/params.ts'
import { manageYum, removeYum } from './pkgrepo/yum.ts'

const usesYum = ({ session }: StateContext) => session.grains.get('os_family') === 'RedHat'

function faultOf(args: RepoArguments, isYum: boolean): string | null {
  if (args.enabled !== undefined && args.enabled === args.disabled) return 'enabled and disabled contradict each other.'
  if (args.key_url && args.key_text) return 'Give key_url or key_text, and not both.'
  if (!args.allow_insecure_key && /^\s*http:/i.test(args.key_url ?? ''))
    return 'key_url begins with http:, which allow_insecure_key: False forbids.'
  if (args.clean_file && !args.file) return 'clean_file needs file.'
  if (!isYum && isTruthy(args.options.get('baseurl'))) return 'baseurl is for dnf and yum, and this host uses apt.'
  if (!isYum && args.options.has('type')) return 'With apt, the type is the first word of the name.'
  return null
}

/** A change of the sources makes the package lists stale. With `refreshes` they are fetched at once. */
function withLists(plan: Plan, refreshes: boolean, { memory, session }: StateContext): Plan {
  if (plan.kind === 'unchanged') return plan
  async function renew() {
    memory.packageListsAreFresh = false
    if (refreshes) await session.call('pkg.refresh_db')
    memory.packageListsAreFresh = refreshes
  }
  return steps([plan, upkeep(renew)])
}

export const managed = declareState({
  name: 'pkgrepo.managed',
  help: 'Add a package source. With dnf, any further argument becomes a key of its section.',
  params,
  unsupported: 'ppa ppa_auth copr keyid keyids keyserver keydir consolidate basedir repo',
  ignored: 'strict_config',
  async plan(args, context) {
    const isYum = usesYum(context)
    const fault = faultOf(args, isYum)
    if (fault) throw new MusterError('usage', fault)
    const plan = await (isYum ? manageYum : manageApt)(args, context)
    const warnings = isYum ? [] : [...args.options.keys()].map((key) => `'${str(key)}' has no effect with apt`)
    return steps([withLists(plan, !isYum && args.refresh && args.refresh_db, context)], (results) => ({
      ...combine(results),
      ...(warnings.length > 0 && { warnings }),
    }))
  },
})

export const absent = declareState({
  name: 'pkgrepo.absent',
  help: 'Remove a package source, and with it the key keyid from apt.',
  params: { name: text(), keyid: text().optional() },
  unsupported: 'ppa ppa_auth copr keyid_ppa keydir basedir',
  ignored: 'strict_config aptkey',
  async plan({ name, keyid }, context) {
    if (keyid && usesYum(context))
      throw new MusterError('usage', "muster's pkgrepo.absent supports 'keyid' only with apt.")
    return withLists(
      await (usesYum(context) ? removeYum(name, context) : removeApt(name, keyid, context)),
      false,
      context,
    )
  },
})
