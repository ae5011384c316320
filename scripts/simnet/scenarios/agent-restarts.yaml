name: A job restarts or upgrades the agent itself
hosts:
  master: { role: master }
  web1:
  web2:
timeline:
  # This one ends within the 10 s that a stopping agent gives it, and the next outlives it.
  - job: brief
    options: -t 1m
    target: web1
    run: kill -TERM $PPID; sleep 1; echo upgraded
  - job: endless
    options: -t 1m
    target: web2
    run: echo upgrading; kill -TERM $PPID
    hold: true
  - expect: brief
    outcomes: { web1: ok }
    output: { web1: upgraded }
  - expect: endless
    outcomes: { web2: running }
    reasons: { web2: for a restart }
  - restart: [web1, web2]
  - release: endless
  - expect: endless
    outcomes: { web2: ok }
    output: { web2: upgrading }
    runs: { web2: 1 }
