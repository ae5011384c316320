name: One end of a link is reset, and the other is not told
hosts:
  master: { role: master }
  web1:
  web2:
timeline:
  # web1 knows, and its new link replaces the one that the master still believes in.
  - reset: web1
  # web2 does not know, and finds out by the missing heartbeats.
  - reset: master
    from: web2
  - links: web1
    made: 2
    within: 10s
  - job: first
    options: -t 1m
    target: web1
  - expect: first
    outcomes: { web1: ok }
  - links: web2
    made: 2
    within: 20s
  - job: second
    options: -t 1m
  - expect: second
    outcomes: { web*: ok }
