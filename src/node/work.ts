// Whether stopping an agent now would cut anything short.

import { setTimeout as sleep } from 'node:timers/promises'
import { ENDLESS_RUNNER } from '../features/runners/master.ts'
import type { Control, Request } from '../protocol/control/control.ts'
import type { Node } from './node.ts'

const POLL_MS = 250

export class Work {
  readonly #node: Node
  #commands = 0

  constructor(node: Node) {
    this.#node = node
  }

  /** The node's control, which also counts the commands that wait for a result. */
  readonly control: Control = (request, signal) => {
    const replies = this.#node.control(request, signal)
    return awaitsResult(request) ? this.#counted(replies) : replies
  }

  /** Resolves once no job or runner is under way here, and no command on this host waits for a result. */
  async done(): Promise<void> {
    do await sleep(POLL_MS)
    while (this.#commands > 0 || this.#node.minion?.hasJobs || this.#node.parts.all.some((part) => part.isBusy?.()))
  }

  async *#counted(replies: ReturnType<Control>): ReturnType<Control> {
    this.#commands++
    try {
      yield* replies
    } finally {
      this.#commands--
    }
  }
}

function awaitsResult(request: Request): boolean {
  if (request.type === 'run') return request.call.fun !== ENDLESS_RUNNER
  return request.type === 'call' || request.type === 'exec' || request.type === 'job-retry'
}
