name: A minion is killed mid-job, or its host reboots
hosts:
  master: { role: master }
  web1:
  web2:
timeline:
  - job: upgrade
    options: -t 10s
    run: echo half way
    hold: true
  - expect: upgrade
    outcomes: { web*: running }
    started: 2
  # Output is stored a moment after it is printed.
  - wait: 3s
  - kill: web1
  - reboot: web2
  - expect: upgrade
    outcomes: { web1: lost, web2: interrupted }
    reasons: { web1: out of contact mid-job }
  - start: web1
  - expect: upgrade
    outcomes: { web1: running }
  - release: upgrade
  - expect: upgrade
    outcomes: { web1: ok, web2: interrupted }
    output: { web*: half way }
    runs: { web*: 1 }
