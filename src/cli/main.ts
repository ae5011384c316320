#!/usr/bin/env node
import { VERSION } from '../core/version.ts'

console.log(`muster ${VERSION}`)
