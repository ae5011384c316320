import { MusterError } from '../../base/errors.ts'
import { which } from '../../os/processes/program.ts'
import type { FunctionContext } from '../context.ts'

export async function packageManager(context: FunctionContext): Promise<'apt' | 'dnf' | 'yum'> {
  const isRedHat = (await context.grains()).get('os_family') === 'RedHat'
  if (!isRedHat && (await which('apt-get'))) return 'apt'
  for (const program of ['dnf', 'yum'] as const) if (await which(program)) return program
  throw new MusterError('failed', 'This host has none of apt, dnf and yum.')
}
