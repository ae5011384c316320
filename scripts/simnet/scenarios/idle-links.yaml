name: A load balancer drops idle links, telling neither end
hosts:
  master: { role: master }
  web1:
timeline:
  - idle: web1
    after: 60s
    quick: 10s
  - wait: 70s
    quick: 12s
  - job: after-the-quiet
    options: -t 1m
  - expect: after-the-quiet
    outcomes: { web1: ok }
  # Heartbeats have kept the first link in use.
  - links: web1
    made: 1
