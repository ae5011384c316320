name: A minion is frozen
hosts:
  master: { role: master }
  web1:
timeline:
  - freeze: web1
  - job: deploy
    options: -t 2s
  - expect: deploy
    outcomes: { web1: lost }
    reasons: { web1: no answer within 2s }
  - thaw: web1
  - expect: deploy
    outcomes: { web1: refused }
    reasons: { web1: after its start deadline }
    runs: { web1: 0 }
