name: A minion is killed
hosts:
  master: { role: master }
  east-1: { role: relay, site: east, latency: 20ms }
  web1: { site: east }
  web2: { site: east }
timeline:
  - kill: web1
  - muster: run manage.down
    prints: web1
    within: 1m
  - job: deploy
    options: -t 10s
  - expect: deploy
    outcomes: { web1: offline, web2: ok }
    reasons: { web1: 'link to relay east-1 (closed|was reset) .* ago \(\d\d:\d\d:\d\d UTC\)' }
    runs: { web1: 0, web2: 1 }
