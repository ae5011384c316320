name: A master restarts under thousands of minions
hosts:
  master: { role: master }
  early:
  web: { crowd: 1000, quick: 100 }
  db: { crowd: 1000, quick: 1 }
timeline:
  # The crowds are kept out until one minion is back in, and then all come at once.
  - cut: [web, db]
  - reboot: master
  - muster: early test.ping
    within: 1m
  - heal: [web, db]
  - muster: -t 30s early test.ping
    for: 5s
  - muster: status
    prints: " 0 down"
    within: 5m
  - links: early
    made: 2
  - muster: -t 1m '*' test.ping --out=quiet
