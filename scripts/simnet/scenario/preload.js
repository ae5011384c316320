// Loaded into each agent of a scenario, to fake what only root could really change. Files say what holds right now.
import dns from 'node:dns/promises'
import { existsSync, readFileSync } from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import path from 'node:path'
import { Level } from 'level'

const { SIMNET_CLOCK, SIMNET_NAMES } = process.env
const CLOCK_READ_EVERY_MS = 10

if (SIMNET_CLOCK) shiftClock()
if (SIMNET_NAMES) {
  resolveNames()
  failWrites()
}

function shiftClock() {
  const trueNow = Date.now
  let offsetMs = 0
  let readAtMs = Number.NEGATIVE_INFINITY
  Date.now = () => {
    if (performance.now() - readAtMs > CLOCK_READ_EVERY_MS) {
      offsetMs = Number(readFileSync(SIMNET_CLOCK, 'utf8') || offsetMs)
      readAtMs = performance.now()
    }
    return trueNow() + offsetMs
  }
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], subclass),
  })
}

function resolveNames() {
  const { lookup } = dns
  dns.lookup = async (name, options) => {
    if (!name.endsWith('.simnet.test')) return lookup(name, options)
    return lookup(readFileSync(path.join(SIMNET_NAMES, name), 'utf8') || '127.0.0.1', options)
  }
  syncBuiltinESMExports()
}

function failWrites() {
  const { batch } = Level.prototype
  Level.prototype.batch = function (...args) {
    if (existsSync(path.join(this.location, '..', 'simnet-full'))) {
      throw new Error(`IO error: ${this.location}: No space left on device`)
    }
    return batch.apply(this, args)
  }
}
