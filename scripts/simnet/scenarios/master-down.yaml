name: The master is down for 5 minutes while a job runs
hosts:
  master: { role: master }
  east-1: { role: relay, site: east }
  web1: { site: east }
timeline:
  - job: deploy
    options: -t 1m
    run: echo the result
    hold: true
  - expect: deploy
    started: 1
  - kill: master
  - release: deploy
  - expect: deploy
    ended: 1
  - wait: 5m
    quick: 10s
  # The result is on the minion's disk, not only in its memory.
  - reboot: web1
  - start: master
  - expect: deploy
    outcomes: { web1: ok }
    output: { web1: the result }
