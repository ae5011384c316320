name: Two agents start on one data directory
hosts:
  master: { role: master }
  web1:
timeline:
  - muster: agent --master --listen 127.0.0.1:0
    status: 2
    prints: another agent \(pid \d+\) is already running
  - job: deploy
    options: -t 1m
  - expect: deploy
    outcomes: { web1: ok }
    runs: { web1: 1 }
