name: A job restarts or upgrades the agent itself
hosts:
  master: { role: master }
  web1:
  web2:
timeline:
  # This one ends within the 10 s that a stopping agent gives it, and the next does not.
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
    outcomes: { web2: interrupted }
    reasons: { web2: did not end within 10s }
    output: { web2: upgrading }
    ended: 1
  - restart: [web1, web2]
