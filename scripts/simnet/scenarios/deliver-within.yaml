name: A job is held for a minion that is down
hosts:
  master: { role: master }
  web1:
timeline:
  - stop: web1
  - job: patient
    options: --deliver-within 1h
  - job: impatient
    options: --deliver-within 2s -t 1s
  - expect: impatient
    outcomes: { web1: offline }
  - muster: job watch {patient}
    status: 1
    prints: queued
  - reboot: master
  - start: web1
  - expect: patient
    outcomes: { web1: ok }
    runs: { web1: 1 }
