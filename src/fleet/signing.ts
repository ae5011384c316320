import * as v from 'valibot'
import { decode, encode } from '../core/codec.ts'
import { readChecked } from '../core/messages.ts'
import { type Purpose, type Signed, STATEMENTS, type Statements } from '../core/statements.ts'
import { digest, type Signatures, type Signer } from './keys.ts'

/** Stands for the fleet in what is signed before one is known: the founding record, and claims. */
export const NO_FLEET = ''

function covered(purpose: Purpose, fleet: string, body: Uint8Array): Uint8Array {
  return Buffer.concat([Buffer.from(`muster/1 ${purpose} ${fleet}\n`), body])
}

export function signStatement<P extends Purpose>(
  signer: Signer,
  fleet: string,
  purpose: P,
  statement: Statements[P],
): Signed {
  const body = encode(statement)
  return { by: signer.key, body, signature: signer.sign(covered(purpose, fleet, body)) }
}

/** The statement, if `signed.by` really made it for this purpose and fleet. Whether it may is the caller's question. */
export function verifyStatement<P extends Purpose>(
  signatures: Signatures,
  fleet: string,
  purpose: P,
  signed: Signed,
): Statements[P] | undefined {
  if (!signatures.verify(signed.by, covered(purpose, fleet, signed.body), signed.signature)) return undefined
  return readChecked(STATEMENTS[purpose], signed.body)
}

/** As `verifyStatement`, for statements that come by the thousand. */
export async function verifyStatementAside<P extends Purpose>(
  signatures: Signatures,
  fleet: string,
  purpose: P,
  signed: Signed,
): Promise<Statements[P] | undefined> {
  const genuine = await signatures.verifyAside(signed.by, covered(purpose, fleet, signed.body), signed.signature)
  return genuine ? readChecked(STATEMENTS[purpose], signed.body) : undefined
}

/** For a statement that was verified before it was stored. */
export function readStatement<P extends Purpose>(purpose: P, signed: Signed): Statements[P] {
  return v.parse<v.GenericSchema<unknown, Statements[P]>>(STATEMENTS[purpose], decode(signed.body))
}

export function digestOf(signed: Signed): string {
  return digest(signed.by, signed.body)
}
