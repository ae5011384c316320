name: A job is sent while a minion reconnects
hosts:
  master: { role: master }
  east-1: { role: relay, site: east }
  web1: { site: east }
timeline:
  - cut: web1
  - muster: run manage.down
    prints: web1
    within: 1m
  - job: deploy
    options: -t 1m
  - expect: deploy
    outcomes: { web1: queued }
  - heal: web1
  - expect: deploy
    outcomes: { web1: ok }
    runs: { web1: 1 }
