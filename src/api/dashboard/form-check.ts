// Checks a run form before the user is asked to confirm it.

import { MusterError } from '../../base/errors.ts'
import { legibleShellWord } from '../../base/shell-word.ts'
import type { Settings } from '../../config/settings.ts'
import { takes } from '../../functions/bind.ts'
import { formatAmount } from '../../protocol/amount.ts'
import type { Submission } from '../../protocol/job.ts'
import { splitKeyword } from '../../render/word.ts'
import type { Exchange } from '../context.ts'
import { ask } from './asking.ts'
import { rolloutText } from './job-head.ts'
import { declarationOf, submissionOf } from './run-form.ts'
import type { RunForm, Verdict } from './wire.ts'

export async function verdictOn(
  c: Exchange,
  form: Parameters<typeof submissionOf>[0],
  hostCount: number,
  settings: Settings,
): Promise<Verdict> {
  let hint: Verdict['hint'] = null
  try {
    const submission = submissionOf(form)
    const { target, calls } = submission
    const { rights } = c.var.access
    hint = await quotingHint(c, form, calls[0]?.words ?? [])
    for (const call of calls) rights.require('minion', call)
    if (!calls.every((call) => rights.mayRunEverywhere(call)))
      await ask(c, { type: 'preview', target, calls }, 'matches')
    return { refusal: null, hint, pace: paceOf(submission, hostCount, settings) }
  } catch (error) {
    if (!(error instanceof MusterError)) throw error
    return { refusal: error.message, hint, pace: '' }
  }
}

function paceOf({ rollout }: Submission, hostCount: number, { batchSafeLimit, batchSafeSize }: Settings): string {
  const isSlowed = !rollout?.window && !rollout?.siteWindow && batchSafeLimit > 0 && hostCount >= batchSafeLimit
  return [
    rollout && `As a ${rolloutText(rollout)}.`,
    isSlowed && `${formatAmount(batchSafeSize)} at a time, as the master's batch_safe_limit is reached.`,
    !rollout && !isSlowed && hostCount > 1 && 'All at once.',
  ]
    .filter(Boolean)
    .join(' ')
}

/** `cmd.run uptime -p` runs `uptime` in a directory named `-p`. That is allowed, and seldom meant. */
async function quotingHint(c: Exchange, { fun, args }: RunForm, words: string[]): Promise<Verdict['hint']> {
  const declaration = await declarationOf(c.var.access.functions, fun)
  const [first, second] = Object.keys(declaration?.params ?? {})
  if (!declaration || first !== 'cmd' || second === undefined) return null
  const isOption = (word: string): boolean => {
    const [key] = splitKeyword(word) ?? []
    return key !== undefined && takes(declaration, key)
  }
  const [command, stray] = words.filter((word) => !isOption(word))
  if (command === undefined || stray === undefined) return null
  const text = `${fun} takes the whole command as one argument. As it stands, ${legibleShellWord(command)} is the command and ${legibleShellWord(stray)} is its ${second}.`
  // The suggestion keeps the command as typed, quotes and pipes included. Only plain options at its end stay outside.
  const pieces = args.split(/(?<=\s)(?=\S)/)
  const end = pieces.findLastIndex((piece) => /['"\\]/.test(piece) || !isOption(piece.trim())) + 1
  const isQuoted = /^['"$]/.test(args) || words.slice(0, words.length - (pieces.length - end)).some(isOption)
  const mended = [legibleShellWord(pieces.slice(0, end).join('').trim()), pieces.slice(end).join('')].join(' ').trim()
  return { text, args: isQuoted ? null : mended }
}
