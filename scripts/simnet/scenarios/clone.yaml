name: A VM is cloned with its key
hosts:
  master: { role: master }
  web1:
timeline:
  - clone: web1
  - muster: status
    prints: 'web1 is a clone: agents at ([\d.]+:\d+) and (?!\1 )[\d.]+:\d+ run on one key'
    within: 1m
  - muster: why web1
    prints: is a clone
  - job: deploy
    options: -t 1m
  - expect: deploy
    outcomes: { web1: ok }
    runs: { web1: 1 }
