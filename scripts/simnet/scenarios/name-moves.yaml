name: The master's name moves to a new address
hosts:
  master: { role: master }
  web1:
timeline:
  - move: master
  - links: web1
    made: 2
  - job: deploy
    options: -t 1m
  - expect: deploy
    outcomes: { web1: ok }
