import { MusterError } from '../../base/errors.ts'
import { findUser } from '../../os/accounts.ts'
import { operand } from '../../os/processes/program.ts'
import { declareState } from '../declare.ts'
import { blocked, change, unchanged } from '../plan.ts'
import { Checkout, params } from './git/checkout.ts'
import { planClone, planUpdate } from './git/plan.ts'
import { resolveRemote } from './git/remote.ts'
import { isCheckout } from './git/target.ts'

export * from './git-config.ts'

export const latest = declareState({
  name: 'git.latest',
  help: 'Keep a checkout at the newest commit of a branch, or at a tag or commit. Local work is lost only by a force_ argument.',
  params,
  unsupported: 'bare mirror https_user https_pass password refspec_branch=* refspec_tag=* output_encoding',
  async plan(args, context) {
    for (const word of [args.rev, args.remote, args.branch ?? 'none']) operand(word, 'name that git takes')
    if (args.depth !== undefined && args.depth < 1) throw new MusterError('usage', 'depth must be at least 1.')
    if (args.user && !(await findUser(args.user, context.session.host)))
      return blocked(`There is no user ${args.user} yet`, `User '${args.user}' does not exist on this host.`)
    const git = new Checkout(args, context)
    const wanted = await resolveRemote(git)
    const exists = await isCheckout(git)
    const { differences, changes, notes, apply } = await (exists ? planUpdate : planClone)(git, wanted)
    for (const note of notes) context.note(note)
    if (Object.keys(changes).length === 0) return unchanged(`${args.target} is up to date`)
    return change(differences, [args.target, exists ? 'updated' : 'cloned'], changes, apply)
  },
})
