import { onTestFinished } from 'vitest'
import { FaultProxy } from '../../scripts/simnet/network/fault-proxy.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { parseAddress } from '../../src/base/address.ts'

/** Another address for `target`, which a test can cut. */
export async function cable(target: string) {
  const address = await freeAddress()
  const proxy = new FaultProxy(parseAddress(target, 'target'), 0)
  await proxy.listen(parseAddress(address, 'address'))
  onTestFinished(() => proxy.close())
  return { address, cut: () => proxy.impair({ type: 'cut' }), heal: () => proxy.impair({ type: 'heal' }) }
}
