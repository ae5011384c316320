// Password hashing with salted scrypt, off the agent's main thread.
import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto'
import type { PasswordHash } from '../../../protocol/accounts.ts'

/** scrypt's N: 32 MiB and about 0.1 s a hash. Scripts log in on every run, so raising it slows each of them. */
const COST = 2 ** 15
const HASH_BYTES = 32

function derive(password: string, salt: Uint8Array, cost: number): Promise<Buffer> {
  return new Promise((resolve, reject) =>
    scrypt(password.normalize(), salt, HASH_BYTES, { cost, maxmem: 2048 * cost }, (error, hash) =>
      error ? reject(error) : resolve(hash),
    ),
  )
}

export async function hashPassword(password: string): Promise<PasswordHash> {
  const salt = randomBytes(16)
  return { cost: COST, salt, hash: await derive(password, salt, COST) }
}

/** Takes equally long with no stored hash, so that timing does not reveal which users exist. */
export async function isPassword(password: string, stored: PasswordHash | null): Promise<boolean> {
  const { salt, cost, hash } = stored ?? { salt: randomBytes(16), cost: COST, hash: randomBytes(HASH_BYTES) }
  return timingSafeEqual(await derive(password, salt, cost), hash)
}
