name: The master is killed at any point of a job
hosts:
  master: { role: master }
  web1:
  web2:
timeline:
  # Before the job has reached anyone
  - blackhole: master
  - job: rollout
    options: -b 1 -t 2m
    hold: true
  - kill: master
  - drop: master
  - reset: [web1, web2]
  - heal: master
  - start: master
  # While it runs on one minion, and the other waits for its turn
  - expect: rollout
    started: 1
  - reboot: master
  # While results come in
  - release: rollout
  - expect: rollout
    ended: 1
  - reboot: master
  - muster: job watch {rollout}
    prints: [rollout on web1, rollout on web2]
  # After the last of them
  - reboot: master
  - muster: job show {rollout}
    prints: [rollout on web1, rollout on web2]
  - expect: rollout
    outcomes: { web*: ok }
    runs: { web*: 1 }
