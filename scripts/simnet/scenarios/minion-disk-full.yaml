name: A minion's disk is full
hosts:
  master: { role: master }
  web1:
timeline:
  - fill: web1
  - job: while-full
    options: -t 10s
  - expect: while-full
    outcomes: { web1: refused }
    reasons: { web1: "^the minion cannot record the job: .*[Nn]o space left" }
    runs: { web1: 0 }
  - free: web1
  - job: afterwards
    options: -t 1m
  - expect: afterwards
    outcomes: { web1: ok }
