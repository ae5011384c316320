import { verifyStatement } from '../../fleet/signing.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import type { Signed, Statements } from '../../protocol/statements.ts'

/** Verifies a master's statement that it gave a scheduled run its jid. That master may have been revoked since. */
export function openNumbering(
  { signatures, membership }: Pick<AgentContext, 'membership' | 'signatures'>,
  signed: Signed,
): Statements['numbering'] | undefined {
  const { roster } = membership
  const numbering = verifyStatement(signatures, roster.founding.digest, 'numbering', signed)
  const number = roster.everMaster(signed.by)?.master?.number
  return numbering && number === masterNumberOf(numbering.jid) ? numbering : undefined
}
