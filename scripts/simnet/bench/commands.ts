// Whole commands, from Enter to the exit, beside Salt's and Serf's.
import { setTimeout as sleep } from 'node:timers/promises'
import { limits } from '../../../src/base/limits.ts'
import { quiet } from '../usage.ts'
import { populate, runningPids, withFleet } from './fleets.ts'
import { type Options, type Row, scaled } from './rows.ts'
import { SALT_RUNS, withSalt } from './salt.ts'
import { measureSerf } from './serf.ts'
import { ECHO, PING, sample, sampleBoth, timeBareNode, timeCommand } from './timing.ts'

/** Two medians of the same work differ by about this much. */
const NO_SLOWER = 1.1

export async function* oneMinion(options: Options): AsyncIterable<Row> {
  const [samples, bare] = await withFleet(async (fleet) => {
    const { master } = await populate(fleet, { minions: 1, relays: 0 })
    return sampleBoth(2 * options.runs, () => timeCommand(master, PING, 1), timeBareNode)
  })
  const theirs = await withSalt(options, { minions: 1, syndics: 0 }, (peer) =>
    sample(SALT_RUNS, () => peer.time(PING, 1)),
  )
  const against = [
    { peer: '`node -e 0`', samples: bare, maxRatio: 2.5 },
    { peer: 'Salt', samples: theirs },
  ]
  yield { work: '`test.ping`, 1 minion', unit: 'ms', samples, against }
}

export async function* direct(options: Options): AsyncIterable<Row> {
  const minions = scaled(50, options)
  const ours = await withFleet(async (fleet) => {
    const { master } = await populate(fleet, { minions, relays: 0 })
    await quiet(runningPids(fleet))
    const ping = await sample(options.runs, () => timeCommand(master, PING, minions))
    return { ping, echo: await sample(options.runs, () => timeCommand(master, ECHO, minions)) }
  })
  const serf = await options.attempt('Serf', () => measureSerf(options.serf, minions, options.runs))
  const salt = await withSalt(options, { minions, syndics: 0 }, async (peer) => ({
    ping: await sample(SALT_RUNS, () => peer.time(PING, minions)),
    echo: await sample(SALT_RUNS, () => peer.time(ECHO, minions)),
  }))
  for (const [kind, fun] of [
    ['ping', 'test.ping'],
    ['echo', 'cmd.run'],
  ] as const) {
    const against = [
      { peer: 'Salt', samples: salt?.[kind] ?? null, maxRatio: 1 / 10 },
      { peer: "Serf's last answer", samples: serf?.[kind] ?? null, maxRatio: 1 },
    ]
    yield { work: `\`${fun}\`, ${minions} minions`, unit: 'ms', samples: ours[kind], against }
  }
}

export async function* relayed(options: Options): AsyncIterable<Row> {
  const minions = Math.max(2, scaled(50, options))
  const ours = await withFleet(async (fleet) => {
    const hosts = await populate(fleet, { minions, relays: 2 })
    await quiet(runningPids(fleet))
    const ping = await sample(options.runs, () => timeCommand(hosts.master, PING, minions))
    const echo = await sample(options.runs, () => timeCommand(hosts.master, ECHO, minions))
    await hosts.minions[0]?.kill()
    // One that dropped more recently than this is waited for.
    await sleep(limits.startDeadlineMs + 1000)
    return { ping, echo, dead: await sample(options.runs, () => timeCommand(hosts.master, PING, minions - 1)) }
  })
  const salt = await withSalt(options, { minions, syndics: 2 }, async (peer) => {
    const ping = await sample(SALT_RUNS, () => peer.time(PING, minions))
    const echo = await sample(SALT_RUNS, () => peer.time(ECHO, minions))
    await peer.killMinion()
    return { ping, echo, dead: await sample(1, () => peer.time(PING, minions - 1)) }
  })
  const row = (kind: keyof typeof ours, work: string): Required<Omit<Row, 'max'>> => {
    const against = [{ peer: 'Salt, 2 syndics', samples: salt?.[kind] ?? null, maxRatio: 1 / 20 }]
    return { work, unit: 'ms', samples: ours[kind], against }
  }
  yield row('ping', `\`test.ping\`, ${minions} minions, 2 relays`)
  yield row('echo', `\`cmd.run\`, ${minions} minions, 2 relays`)
  const dead = row('dead', '`test.ping`, 1 of them long dead')
  yield { ...dead, against: [...dead.against, { peer: 'none dead', samples: ours.ping, maxRatio: NO_SLOWER }] }
}
