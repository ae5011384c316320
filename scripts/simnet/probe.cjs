// Preloaded into an agent. On SIGURG it collects the garbage, and writes down what the agent still holds.
const { writeFileSync } = require('node:fs')

process.on('SIGURG', () => {
  globalThis.gc()
  globalThis.gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  const resources = process.getActiveResourcesInfo()
  const timers = resources.filter((type) => type === 'Timeout' || type === 'Immediate').length
  const holdings = { heapMiB: (heapUsed + arrayBuffers) / 2 ** 20, timers, handles: resources.length - timers }
  writeFileSync(`${process.env.SIMNET_PROBE_DIR}/probe.json`, JSON.stringify(holdings))
})
