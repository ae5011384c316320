name: A site on a lossy link is cut off mid-job
hosts:
  master: { role: master }
  west-1: { role: relay, site: west, latency: 40ms }
  web1: { site: west }
  web2: { site: west }
timeline:
  - loss: west-1
    share: 10%
  - job: deploy
    options: -t 1m
    hold: true
  - expect: deploy
    outcomes: { web*: running }
  - cut: west-1
    from: master
  - release: deploy
  - muster: status
    prints: west-1.*unreachable
    within: 1m
  - job: unheard
    options: -t 1s
  - expect: unheard
    outcomes: { web*: offline }
    reasons: { web*: "site west is cut off: relay west-1 unreachable" }
  - heal: west-1
  - expect: deploy
    outcomes: { web*: ok }
