import type { FunctionContext } from '../context.ts'
import { apt } from './apt.ts'
import type { Backend, ManagerOptions } from './backend.ts'
import { packageManager } from './detect.ts'
import { dnf } from './dnf.ts'

export async function openBackend(context: FunctionContext, options: ManagerOptions = {}): Promise<Backend> {
  const manager = await packageManager(context)
  const settled = { ...options, fromrepo: options.fromrepo || options.repo }
  return manager === 'apt' ? apt(context, settled) : dnf(manager, context, settled)
}
