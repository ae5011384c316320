name: A silently dropped link is replaced within 20 s
hosts:
  master: { role: master }
  web1:
timeline:
  - drop: web1
  - links: web1
    made: 2
    within: 20s
  - job: deploy
    options: -t 1m
  - expect: deploy
    outcomes: { web1: ok }
