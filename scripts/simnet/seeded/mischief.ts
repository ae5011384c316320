import type { Message } from '../../../src/protocol/messages.ts'
import { revealed } from './secrecy.ts'
import type { Stage } from './stage.ts'
import { tamper } from './tampering.ts'
import { describeMessage } from './transcript.ts'
import type { VirtualWire } from './wire.ts'

const TRICKS = ['payload dropped', 'payload delayed', 'payload duplicated', 'payload replayed'] as const

/** What a relay can do to the end-to-end payloads that it carries, short of forging them. It reads them too. */
export class Mischief {
  readonly #stage: Stage
  readonly #rate: number

  constructor(stage: Stage) {
    this.#stage = stage
    this.#rate = stage.dice.pick([0, 0.02, 0.1, 0.3])
  }

  /** True if the message is not to be sent now. */
  intercepts(wire: VirtualWire, message: Message): boolean {
    const { dice, tally, say, stormy } = this.#stage
    if (!('payload' in message)) return false
    const leak = revealed(message.payload)
    if (leak) this.#stage.violate(`${wire.port.id} sent ${leak} in plain text: ${describeMessage(message)}`)
    if (!stormy || !dice.chance(this.#rate)) return false
    const tampered = dice.chance(0.3) ? tamper(dice, message, wire) : undefined
    if (tampered) {
      tally.count(tampered.trick)
      say?.(wire.port.id, `! ${tampered.trick}, to ${wire.other.port.id}: ${describeMessage(message)}`)
      wire.transmit(tampered.message)
      return true
    }
    // A link that is backed up sheds a minion's traffic, but never what masters and relays say to each other.
    const sheddable = message.type !== 'routed' || message.from !== null || message.to.length > 0
    const trick = dice.pick(sheddable ? TRICKS : TRICKS.slice(1))
    tally.count(trick)
    say?.(wire.port.id, `! ${trick}, to ${wire.other.port.id}: ${describeMessage(message)}`)
    if (trick === 'payload delayed') this.#sendLater(wire, message, dice.spanMs(1, 10_000))
    if (trick === 'payload duplicated') this.#sendLater(wire, message, dice.between(0, 20))
    if (trick === 'payload replayed') this.#sendLater(wire, message, dice.spanMs(500, 60_000))
    return trick === 'payload dropped' || trick === 'payload delayed'
  }

  /** By whichever link the two hosts have then, so that it can arrive after a restart of either. */
  #sendLater(first: VirtualWire, message: Message, delayMs: number): void {
    this.#stage.timeline.after(delayMs, () => {
      const wires = [...(first.port.successor()?.wires ?? [])]
      const wire = wires.find((wire) => wire === first || (wire.remote === first.remote && wire.admitted !== undefined))
      wire?.transmit(message)
    })
  }
}
