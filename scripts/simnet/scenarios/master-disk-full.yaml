name: A master's disk is full
hosts:
  master: { role: master }
  web1:
timeline:
  - job: under-way
    options: -t 1m
    run: echo the result
    hold: true
  - expect: under-way
    outcomes: { web1: running }
  - fill: master
  - muster: web1 test.ping
    status: 2
    prints: "was not submitted.*[Nn]o space left"
  - muster: status
    prints: "[Nn]o space left"
  - release: under-way
  - expect: under-way
    ended: 1
  - wait: 2s
  # Had the master acknowledged the result, it would die with this process.
  - kill: master
  - free: master
  - start: master
  - expect: under-way
    outcomes: { web1: ok }
    output: { web1: the result }
  # It also recovers with no restart.
  - fill: master
  - free: master
  - job: afterwards
    options: -t 1m
  - expect: afterwards
    outcomes: { web1: ok }
