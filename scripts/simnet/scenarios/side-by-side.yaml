name: A 20 ms job runs beside a 10-minute one
hosts:
  master: { role: master }
  web1:
timeline:
  - job: long
    options: -t 1m
    hold: true
  - expect: long
    outcomes: { web1: running }
  - job: short
    options: -t 1m
    run: sleep 0.02
  - expect: short
    outcomes: { web1: ok }
  - wait: 10m
    quick: 1s
  - expect: long
    outcomes: { web1: running }
  - release: long
  - muster: job watch {long}
    prints: long on web1
