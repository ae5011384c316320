name: Clocks differ by hours, or one steps mid-job
hosts:
  master: { role: master }
  web1: { clock: +5h }
  web2: { clock: -7h }
timeline:
  - job: before
    options: -t 1m
    hold: true
  - expect: before
    outcomes: { web*: running }
  - muster: why web1
    prints: 5h ahead
  - clock: [master, web1]
    by: -3h
  - clock: web2
    by: +30d
  - job: between
    options: -t 1m
  - release: before
  - expect: between
    outcomes: { web*: ok }
  - expect: before
    outcomes: { web*: ok }
  - muster: job show {before} --out=jsonl
    prints: ['"web1".*"duration_ms": ?\d{1,5}\b', '"web2".*"duration_ms": ?\d{1,5}\b']
  - reboot: master
  - job: after
    options: -t 1m
  - expect: after
    outcomes: { web*: ok }
