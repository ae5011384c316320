#!/usr/bin/env node
// Becomes the `muster` bin. Only these commands run more than a client; a stray match costs a little time and no more.
const NEED_EVERYTHING = ['agent', 'call', 'check', 'import-salt', 'completion', 'restore', 'service']

if (process.argv.some((word) => NEED_EVERYTHING.includes(word))) import('./full.mjs')
else runClient()

/** V8 passes over bytecode that another Node.js made, and compiles the source instead. */
function runClient() {
  const { existsSync, readFileSync } = require('node:fs')
  const { Script } = require('node:vm')
  const [filename, bytecode] = [`${__dirname}/client.js`, `${__dirname}/client.bytecode`]
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined
  new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext()(require, filename)
}
