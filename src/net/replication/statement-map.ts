import { readStatement } from '../../fleet/signing.ts'
import type { Key } from '../../protocol/names.ts'
import type { Signed } from '../../protocol/statements.ts'
import type { Link } from '../links/link.ts'
import { type Packed, Packer } from './packer.ts'
import { type MapKind, type MapServices, type MasterLinks, ReplicatedMap } from './replicated-map.ts'

interface StatementKind<T> extends Pick<MapKind<Signed>, 'table' | 'isFor' | 'held' | 'shared' | 'onNews'> {
  purpose: 'grains' | 'mine'
  decode(signed: Signed): T
}

/** A decoded statement takes several times the room, so a very large fleet decodes the rest at each use. */
const DECODED_MAX = 10_000

/** The latest statement of one kind by each minion, as it signed it. */
export class StatementMap<T> extends ReplicatedMap<Signed> {
  readonly #host: MapServices
  readonly #kind: StatementKind<T>
  readonly #decoded: Map<Key, T>

  constructor(host: MapServices, hub: MasterLinks, kind: StatementKind<T>) {
    const [packer, packed, decoded] = [new Packer(), new Map<Key, Packed>(), new Map<Key, T>()]
    const memory = {
      get(key: Key) {
        const held = packed.get(key)
        return held && packer.unpack(held)
      },
      set(key: Key, signed: Signed) {
        memory.delete(key)
        packed.set(key, packer.pack(signed))
      },
      delete(key: Key) {
        const held = packed.get(key)
        if (held) packer.release(held)
        packed.delete(key)
        decoded.delete(key)
      },
    }
    super(host, hub, {
      ...kind,
      write: (writes) => host.journal.writeBestEffort(writes),
      versionOf: (signed) => readStatement(kind.purpose, signed).serial,
      bytesOf: ({ body }) => body.length,
      memory,
    })
    this.#host = host
    this.#kind = kind
    this.#decoded = decoded
  }

  of(key: Key): T | undefined {
    if (this.#decoded.has(key)) return this.#decoded.get(key)
    const signed = this.get(key)
    const decoded = signed && this.#kind.decode(signed)
    if (decoded && this.#decoded.size < DECODED_MAX) this.#decoded.set(key, decoded)
    return decoded
  }

  /** Takes those that are genuine and new. A null source is the minion itself. */
  learn(statements: Signed[], source: Link | null): void {
    const { membership } = this.#host
    const genuine = statements.flatMap((signed): [Key, Signed][] => {
      const known = this.get(signed.by)
      if (known && Buffer.compare(known.signature, signed.signature) === 0) return []
      if (!source && !(membership.self && this.#kind.isFor(membership.self, signed.by))) return []
      return membership.open(this.#kind.purpose, signed) ? [[signed.by, signed]] : []
    })
    void this.merge(genuine, source)
  }
}
