// What the git remotes held at one moment. A job reads one such revision from its start to its end.
import * as v from 'valibot'
import { Jid } from './names.ts'

/** A digest of the remotes' commits, so masters that have fetched the same commits agree on it. */
export const RevisionId = v.pipe(v.string(), v.regex(/^[0-9a-f]{16}$/))

const Commit = v.pipe(v.string(), v.regex(/^[0-9a-f]{40}$/))

export const Revision = v.object({
  id: RevisionId,
  remotes: v.array(
    v.object({
      name: v.string(),
      /** By environment, where `*` is any other. Null if the remote had never been fetched. */
      commits: v.nullable(v.array(v.tuple([v.string(), Commit]))),
    }),
  ),
})
export type Revision = v.InferOutput<typeof Revision>

/** How a host names the revision that it reads. A master that does not know the id finds it in the job. */
export const Pin = v.object({ revision: RevisionId, jid: v.nullable(Jid) })
export type Pin = v.InferOutput<typeof Pin>
