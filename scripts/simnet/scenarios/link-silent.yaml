name: A link is silent for 30 s, then heals
hosts:
  master: { role: master }
  web1:
  web2:
timeline:
  - blackhole: [web1, web2]
  - job: deploy
    options: -t 3s
  - expect: deploy
    outcomes: { web*: lost }
  # web2 keeps its link, and gets the job late from the network itself. web1 gets it on a new link.
  - heal: web2
  - wait: 27s
    quick: 15s
  - heal: web1
  - expect: deploy
    outcomes: { web*: refused }
    reasons: { web*: after its start deadline }
    runs: { web*: 0 }
