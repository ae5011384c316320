#!/usr/bin/env node
// Becomes the `muster` bin. Only these commands run more than a client; a stray match costs a little time and no more.
const NEED_EVERYTHING = ['agent', 'call', 'check', 'import-salt', 'completion', 'restore', 'service']

if (process.argv.some((word) => NEED_EVERYTHING.includes(word))) import('./full.mjs')
else require('./client.js')
