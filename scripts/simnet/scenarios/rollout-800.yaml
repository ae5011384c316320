name: A rollout over 800 minions loses a relay and some minions
hosts:
  master: { role: master }
  east-1: { role: relay, site: east, latency: 5ms }
  east-2: { role: relay, site: east, latency: 5ms }
  west-1: { role: relay, site: west, latency: 35ms }
  east: { site: east, crowd: 480, quick: 40 }
  west: { site: west, crowd: 300, quick: 20 }
  # Targets take their turns in the order of their ids, so these die before theirs.
  worn: { site: west, crowd: 20, quick: 5 }
timeline:
  - job: rollout
    options: -b 50 -t 30s
    run: sleep 1
  - expect: rollout
    started: 10
  - kill: [east-1, worn]
  - muster: job watch {rollout} --out=quiet
    status: 1
  - expect: rollout
    outcomes: { east*: ok, west*: ok, worn*: offline }
    runs: { east*: 1, west*: 1, worn*: 0 }
