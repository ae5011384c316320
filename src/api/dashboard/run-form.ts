// From the run form to a submission, and the help that the form shows.

import { split } from 'shlex'
import * as v from 'valibot'
import { parseDurationMs, parseSomeTimeMs } from '../../base/duration.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Backend } from '../../features/access/backend.ts'
import { documentation, type Signature } from '../../functions/declare.ts'
import { parseAmount, parseCount } from '../../protocol/amount.ts'
import { type Rollout, type Submission, TARGET_TYPES, type Target } from '../../protocol/job.ts'
import { MASK } from '../../secrets/spans.ts'
import type { FunctionHelp, RunForm } from './wire.ts'

const text = v.pipe(v.string(), v.trim())

export const TargetFields = v.object({ targetType: v.picklist(TARGET_TYPES), target: text, site: v.optional(text, '') })

export const FilledForm = v.object({
  ...TargetFields.entries,
  ...{ fun: text, args: text, timeout: text, deliverWithin: text },
  ...{ batch: text, siteBatch: text, batchWait: text, canary: text, maxFail: text },
}) satisfies v.GenericSchema<unknown, RunForm>

export function targetOf({ targetType, target, site }: v.InferOutput<typeof TargetFields>): Target {
  return { type: targetType, expression: target, delimiter: ':', site: site || null }
}

export function submissionOf(form: v.InferOutput<typeof FilledForm>): Submission {
  if (!/^[\w-]{1,99}\.[\w.-]{1,100}$/.test(form.fun))
    throw new MusterError(
      'usage',
      'the function must be MODULE.FUNCTION, such as test.ping. Its arguments have a field of their own.',
    )
  // A form that was filled in from a past job has the mask where that job had a secret.
  if (form.args.includes(MASK))
    throw new MusterError(
      'usage',
      `${MASK} in the arguments stands for a secret that is not shown. Type the secret in its place.`,
    )
  return {
    target: targetOf(form),
    calls: [{ fun: form.fun, words: wordsOf(form.args), unparsed: [], typed: null }],
    timeoutMs: form.timeout ? parseSomeTimeMs(form.timeout, 'Start within') : null,
    deliverWithinMs: form.deliverWithin ? parseSomeTimeMs(form.deliverWithin, 'Hold for down hosts') : null,
    rollout: rolloutOf(form),
    subset: null,
    safeLimit: null,
    safeWindow: null,
  }
}

function wordsOf(args: string): string[] {
  try {
    return split(args)
  } catch {
    throw new MusterError('usage', 'the arguments have a quote that is not closed, or end in a backslash.')
  }
}

function rolloutOf(form: RunForm): Rollout | null {
  const window = form.batch ? parseAmount(form.batch, 'At a time') : null
  const canary = form.canary ? parseCount(form.canary, 'Canaries first') : 0
  const maxFail = form.maxFail ? parseAmount(form.maxFail, 'Stop past this many failures', 0) : null
  const siteWindow = form.siteBatch ? parseAmount(form.siteBatch, 'At a time in each site') : null
  const waitMs = form.batchWait ? parseDurationMs(form.batchWait, 'Wait between hosts') : 0
  if (window || siteWindow || canary > 0)
    return { window, siteWindow, waitMs, canary, maxFail, lostWaitMs: limits.lostWaitMs }
  if (waitMs > 0)
    throw new MusterError(
      'usage',
      'only a rollout can wait between hosts. Fill in "At a time", or every host starts at once.',
    )
  if (maxFail)
    throw new MusterError(
      'usage',
      'failures can stop only a rollout. Fill in "At a time", or every host starts at once.',
    )
  return null
}

/** Undefined for a plug-in's function, which only its hosts know. */
export function declarationOf(functions: Backend['functions'], fun: string): Promise<Signature | undefined> {
  return functions.find(fun).catch((error) => {
    if (error instanceof MusterError) return undefined
    throw error
  })
}

/** Help for the built-in functions only. It is in the manual too, and reveals nothing about the fleet. */
export async function functionHelp(functions: Backend['functions']): Promise<FunctionHelp[]> {
  return (await functions.list()).map((declaration) => ({ name: declaration.name, help: documentation(declaration) }))
}
