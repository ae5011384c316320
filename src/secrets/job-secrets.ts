// Masks what leaves one job. Its functions see every value unmasked.

import type { Settings } from '../config/settings.ts'
import type { Execution, JobContext } from '../functions/executor.ts'
import type { LargeString } from '../os/processes/spool.ts'
import type { FleetReply, FleetRequest } from '../protocol/control/fleet-requests.ts'
import type { Call } from '../protocol/job.ts'
import type { Dict, Value } from '../value/value.ts'
import { hasArguments, maskCall } from './arguments.ts'
import { isDiff } from './diff.ts'
import { partsOf } from './find.ts'
import { Masker } from './masker.ts'
import { fleetMemory, hostMemory, type Memory, type PillarSecrets } from './memory.ts'
import { maskAnswer, readsSecrets } from './readers.ts'
import { MaskedStream } from './stream.ts'

export class JobSecrets {
  /** What this job has decrypted. */
  readonly decrypted: string[] = []
  readonly #job: JobContext
  readonly #settings: Settings
  readonly #memory: Memory
  readonly #masker: Masker
  readonly #stream: MaskedStream
  readonly #large: LargeString[] = []
  /** The secrets in the job's arguments. The host remembers them only if a state run may write them to a file. */
  readonly #given: string[] = []
  #sendsEvent = false

  constructor(job: JobContext, settings: Settings) {
    const memory = job.unmasked ? fleetMemory(settings) : hostMemory(settings)
    this.#job = job
    this.#settings = settings
    this.#memory = memory
    this.#masker = new Masker(settings.states.secretKeys, memory)
    this.#stream = new MaskedStream(this.#masker)
  }

  /** The job context's outputs, each wrapped so that it masks. */
  exits(): Partial<JobContext> {
    const { unmasked, output, emit, spool } = this.#job
    if (unmasked) return {}
    return {
      output: (text) => {
        const shown = this.#stream.push(text)
        if (shown) output(shown)
      },
      emit:
        emit &&
        ((tag, data) => {
          // `event.send` means its arguments for the event's readers, so only the host's other secrets are masked.
          const masker = this.#sendsEvent ? new Masker(this.#settings.states.secretKeys, this.#memory) : this.#masker
          const shown = masker.value(data)
          return emit(masker.text(tag), shown)
        }),
      spool: spool && {
        scratchPath: () => spool.scratchPath(),
        placeholder: (part) => {
          this.#large.push(part)
          return spool.placeholder(part)
        },
      },
      askMaster: (request) => this.#ask(request),
      running: () => this.#job.running().map((job) => ({ ...job, calls: job.calls.map(this.#shown, this) })),
    }
  }

  begin(call: Call): void {
    this.#sendsEvent = call.fun.startsWith('event.')
    if (!this.#job.unmasked && hasArguments(call)) this.#given.push(...maskCall(call, this.#masker).secrets)
  }

  pillarSeen(pillar: Dict, told?: PillarSecrets): void {
    this.#memory.rememberPillar(pillar, this.#settings.states.secretKeys, told)
  }

  /** Remembers the secrets in the arguments, since a state run may write them to a file. */
  statesBegun(): void {
    this.#memory.remember(this.#given.splice(0))
  }

  /** Remembers a value as a secret, whatever its key, and returns its parts. */
  add(secret: Value): string[] {
    const parts = partsOf(secret, this.#masker.keys)
    this.#memory.remember(parts)
    return parts
  }

  addDecrypted<Secret extends Value>(secret: Secret): Secret {
    this.decrypted.push(...this.add(secret))
    return secret
  }

  /** Masks the diff of a file whose whole content, old and new, is a secret. */
  addDiff(diff: string): void {
    if (isDiff(diff)) this.#masker.learnDiff(diff)
  }

  /** A call's execution as it may be stored and shown. */
  async end(call: Call, execution: Execution): Promise<Execution> {
    const { unmasked, jid, output, spool } = this.#job
    if (unmasked) return execution
    const masker = this.#masker
    const rest = this.#stream.end()
    if (rest) output(rest)
    const isLarge = this.#large.length > 0
    let isLargeMasked = false
    if (spool && isLarge) {
      const { maskLarge } = await import('./large.ts')
      for (const part of this.#large.splice(0)) if (await maskLarge(part, masker, spool)) isLargeMasked = true
    }
    const isReader = readsSecrets(call)
    const failure = execution.failure && masker.text(execution.failure)
    // A call outside any job is stored nowhere.
    if (isReader && jid === null) return { ...execution, failure }
    const secrets: string[] = []
    masker.onMasked = call.sealTo ? (secret) => secrets.push(secret) : undefined
    const isAnswer = isReader && execution.failure === null
    const value = masker.value(isAnswer ? maskAnswer(call, execution.value, masker.keys, secrets) : execution.value)
    masker.onMasked = undefined
    const shown = { ...execution, value, failure }
    if (!call.sealTo || (secrets.length === 0 && !isLargeMasked)) return shown
    return { ...shown, whole: isLarge ? null : { value: execution.value, secrets } }
  }

  #shown(call: Call): Call {
    return maskCall(call, new Masker(this.#settings.states.secretKeys, this.#memory)).shown
  }

  /** Tells the other host which arguments are secrets. It names in turn the secrets in any unmasked answer. */
  async *#ask(request: FleetRequest): AsyncIterable<FleetReply> {
    const marked = (call: Call): Call => {
      const { secrets } = maskCall(call, this.#masker)
      return secrets.length > 0 ? { ...call, secrets } : call
    }
    const asked: FleetRequest =
      request.type === 'exec'
        ? { ...request, submission: { ...request.submission, calls: request.submission.calls.map(marked) } }
        : request.type === 'run'
          ? { ...request, call: marked(request.call) }
          : request
    for await (const reply of this.#job.askMaster(asked)) {
      const answers = reply.type === 'targets' ? reply.targets : reply.type === 'value' ? [reply] : []
      for (const { secrets } of answers) this.#masker.learn(secrets ?? [])
      yield reply
    }
  }
}
