name: A rollout over 800 minions loses a relay and some minions
hosts:
  master: { role: master }
  east-1: { role: relay, site: east, latency: 5ms }
  east-2: { role: relay, site: east, latency: 5ms }
  west-1: { role: relay, site: west, latency: 35ms }
  # Targets take their turns in the order of their ids. So the cache hosts die in theirs, and the workers before.
  app: { site: east, crowd: 380 }
  cache: { site: east, crowd: 20 }
  db: { site: east, crowd: 100 }
  web: { site: west, crowd: 290 }
  worker: { site: west, crowd: 10 }
timeline:
  - job: rollout
    options: -b 50 -t 30s --lost-wait 10s
    run: sleep 1
  - expect: rollout
    started: 390
  - kill: [east-1, cache, worker]
  - muster: job watch {rollout} --out=quiet
    status: 1
    prints: 800 targets
  - expect: rollout
    outcomes: { app*: ok, cache*: [ok, lost, offline], db*: ok, web*: ok, worker*: offline }
