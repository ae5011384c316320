import * as v from 'valibot'
import { readChecked } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import { type AnyRecord, RosterRecord, UnknownRecord } from '../protocol/records.ts'
import { type Purpose, type Report, type Signed, STATEMENTS, type Statements } from '../protocol/statements.ts'
import { decode, encode } from '../value/codec.ts'
import { digest, type Signatures, type Signer } from './keys.ts'

/** Takes the place of the fleet's id in what is signed before that is known: the founding record, and claims. */
export const NO_FLEET = ''
const NO_SIGNATURE = new Uint8Array()

function covered(purpose: Purpose, fleet: string, body: Uint8Array): Uint8Array {
  return Buffer.concat([Buffer.from(`muster/1 ${purpose} ${fleet}\n`), body])
}

export function signStatement<P extends Purpose>(
  signer: Signer,
  fleet: string,
  purpose: P,
  statement: Statements[P],
): Signed {
  return signBody(signer, fleet, purpose, encode(statement))
}

export function signBody(signer: Signer, fleet: string, purpose: Purpose, body: Uint8Array): Signed {
  return { by: signer.key, body, signature: signer.sign(covered(purpose, fleet, body)) }
}

/** For a statement that travels sealed, and that only its first reader has to believe. The seal proves who made it. */
export function unsigned<P extends Purpose>(by: Key, _purpose: P, statement: Statements[P]): Signed {
  return { by, body: encode(statement), signature: NO_SIGNATURE }
}

/** The statement, if `signed.by` really signed it for this purpose and fleet. The caller checks its authority. */
export function verifyStatement<P extends Purpose>(
  signatures: Signatures,
  fleet: string,
  purpose: P,
  signed: Signed,
): Statements[P] | undefined {
  if (!signatures.verify(signed.by, covered(purpose, fleet, signed.body), signed.signature)) return undefined
  return readChecked(STATEMENTS[purpose], signed.body)
}

/** As `verifyStatement`, for a roster record of any release. */
export function verifyRecord(signatures: Signatures, fleet: string, signed: Signed): AnyRecord | undefined {
  if (!signatures.verify(signed.by, covered('record', fleet, signed.body), signed.signature)) return undefined
  return readChecked(RosterRecord, signed.body) ?? readChecked(UnknownRecord, signed.body)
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

/** Decodes without checking the signature, for a statement that was verified before it was stored. */
export function readStatement<P extends Purpose>(purpose: P, signed: Signed): Statements[P] {
  return v.parse<v.GenericSchema<unknown, Statements[P]>>(STATEMENTS[purpose], decode(signed.body))
}

/** Reports that were decoded on arrival, kept until they are first shown. */
const justRead = new WeakMap<Signed, Report>()

export function rememberReport(signed: Signed, report: Report): void {
  justRead.set(signed, report)
}

/** As `readStatement`, but a watcher of a large job does not have each report decoded a second time. */
export function readReport(signed: Signed): Report {
  const report = justRead.get(signed)
  return report && justRead.delete(signed) ? report : readStatement('report', signed)
}

export function digestOf(signed: Signed): string {
  return digest(signed.by, signed.body)
}
