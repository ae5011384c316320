#!/usr/bin/env node
// Becomes the `muster` bin. Only these commands run more than a client; a stray match costs a little time and no more.
const NEED_EVERYTHING = ['agent', 'call', 'check', 'import-salt', 'completion', 'restore', 'service']

if (process.argv.some((word) => NEED_EVERYTHING.includes(word))) load('full').run()
else load('client')

/** V8 passes over bytecode that another Node.js made, and compiles the source instead. */
function load(name) {
  const { existsSync, readFileSync } = require('node:fs')
  const { Script } = require('node:vm')
  const [filename, bytecode] = [`${__dirname}/${name}.js`, `${__dirname}/${name}.bytecode`]
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined
  const bundle = {}
  new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext()(require, filename, bundle)
  return bundle.exports
}
