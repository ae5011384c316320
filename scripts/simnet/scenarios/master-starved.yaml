name: The master is starved of CPU
hosts:
  master: { role: master }
  east-1: { role: relay, site: east }
  web1: { site: east }
  web2:
timeline:
  - starve: master
  - muster: run manage.down --out=json
    prints: ^\[\]
    for: 6s
  # For longer than three heartbeats, so that the others give their links up
  - freeze: master
  - wait: 19s
  - thaw: master
  - muster: run manage.down --out=json
    prints: ^\[\]
    for: 2s
  - job: deploy
    options: -t 1m
  - expect: deploy
    outcomes: { web*: ok }
