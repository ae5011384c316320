// The fleet's id as people compare and type it. It ends in a checksum, so that a typo is told from another fleet.
import { DIGEST_BYTES, sha256 } from './keys.ts'

const CHECK_BYTES = 2

export function fleetFingerprint(fleet: string): string {
  const id = Buffer.from(fleet, 'base64url')
  return Buffer.concat([id, sha256('muster fleet', id).subarray(0, CHECK_BYTES)])
    .toString('hex')
    .replace(/(..)(?!$)/g, '$1:')
}

/** The fleet's id, or undefined if the text is no fleet's fingerprint. */
export function parseFleetFingerprint(text: string): string | undefined {
  const typed = text.trim().toLowerCase()
  const id = Buffer.from(typed.replaceAll(':', ''), 'hex').subarray(0, DIGEST_BYTES)
  const fleet = id.toString('base64url')
  return id.length === DIGEST_BYTES && fleetFingerprint(fleet) === typed ? fleet : undefined
}

export const NO_FLEET_FINGERPRINT =
  "is not a fleet's fingerprint: it was cut short or mistyped, or is a key's. Copy it from a master: muster key --finger-fleet"
