// Keeps the run form for each entry of the tab's history. Arguments may be secret, so they never go in the URL.
import { useLayoutEffect, useState } from 'preact/hooks'
import type { RunForm } from '../wire.ts'
import { go, linkTo } from './route.ts'

export interface Draft {
  form: RunForm
  /** The job that the form was filled in from. */
  from: { jid: string; targetCount: number; wasTest: boolean } | null
}

const BLANK = {
  ...{ site: '', fun: '', args: '', timeout: '', deliverWithin: '' },
  ...{ batch: '', siteBatch: '', batchWait: '', canary: '', maxFail: '' },
}

let handed: Draft | null = null

export function openRunForm(draft: Draft): void {
  handed = draft
  go(linkTo('run'))
}

/** A link may fill in the target, and never the command. */
export function useDraft(query: URLSearchParams) {
  const [entry] = useState<string>(() => history.state?.draft ?? `draft ${performance.timeOrigin + performance.now()}`)
  const state = useState((): Draft => {
    const form = { ...BLANK, targetType: query.get('type') ?? 'glob', target: query.get('target') ?? '' }
    const kept: Draft | null = JSON.parse(sessionStorage.getItem(entry) ?? 'null')
    return handed ?? { form: { ...form, ...kept?.form }, from: kept?.from ?? null }
  })
  useLayoutEffect(() => {
    handed = null
    history.replaceState({ draft: entry }, '')
  }, [])
  useLayoutEffect(() => {
    try {
      sessionStorage.setItem(entry, JSON.stringify(state[0]))
    } catch {
      // The storage is full of older drafts. Once it is cleared, the next keystroke saves this one.
      sessionStorage.clear()
    }
  }, [state[0]])
  return state
}
