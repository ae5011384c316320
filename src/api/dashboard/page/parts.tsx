// The components that every page shares.
import type { ComponentChildren } from 'preact'
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Done } from '../wire.ts'
import { Refusal, send, useConnection } from './connection.ts'
import type { Live } from './live.ts'

interface PanelProps {
  title: ComponentChildren
  aside?: ComponentChildren
  tone?: 'bad'
  children: ComponentChildren
}

export function Panel({ title, aside, tone, children }: PanelProps) {
  const id = useId()
  return (
    <section class={`panel ${tone ? `has-${tone}` : ''}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  )
}

export function Problem({ text }: { text: string | null | undefined }) {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null
}

const NOT_YET = {
  live: 'Loading…',
  lost: 'This will load once the agent answers.',
  expired: 'Log in again to see this.',
}

/** Shown in place of data that has not arrived, or was refused. */
export function Awaited({ live }: { live: Live<unknown> }) {
  const { state } = useConnection()
  if (live.data !== undefined) return null
  return <p class="note">{live.refusal ?? NOT_YET[state]}</p>
}

interface SearchProps {
  label: string
  /** What the box searches by, if the label does not say enough. */
  hint?: string
  value: string
  onChange(value: string): void
  onEnter?(): void
}

/** A page has at most one search box, and `/` moves the focus to it. */
export function SearchBox({ label, hint = label, value, onChange, onEnter }: SearchProps) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={`${hint}   /`}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
      onKeyDown={({ key }) => key === 'Enter' && onEnter?.()}
    />
  )
}

interface SomeProps<T> {
  items: T[]
  step: number
  children(shown: T[]): ComponentChildren
}

/** The first few of a list that may be thousands long. */
export function Some<T>({ items, step, children }: SomeProps<T>) {
  const [count, setCount] = useState(step)
  const left = items.length - count
  return (
    <>
      {children(items.slice(0, count))}
      {left > 0 && (
        <button type="button" class="more" onClick={() => setCount(count + 4 * step)}>
          Show more ({left.toLocaleString('en')} left)
        </button>
      )}
    </>
  )
}

interface DialogProps {
  title: ComponentChildren
  wide?: boolean
  onClose(): void
  children: ComponentChildren
}

/** Uses the browser's own modal dialog, which returns the focus to where it was when it closes. */
export function Dialog({ title, wide, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null)
  const id = useId()
  useLayoutEffect(() => dialog.current?.showModal(), [])
  return (
    <dialog ref={dialog} class={wide ? 'wide' : ''} aria-labelledby={id} onClose={onClose}>
      <header>
        <h2 id={id}>{title}</h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </header>
      {children}
    </dialog>
  )
}

/** A change to the fleet. It holds what the page showed when it was chosen, which is what the user agrees to. */
export interface Action {
  title: string
  verb: string
  details: ComponentChildren
  path: string
  body: object
  done(done: Done): void
}

const UNSURE = 'The agent did not answer, so this may or may not have been done. Look before you try again.'

/** The focus starts on Close, so that a stray Enter changes nothing. */
export function Confirm({ action, onClose }: { action: Action; onClose(): void }) {
  const [problem, setProblem] = useState<string | null>(null)
  const [sending, setSending] = useState(false)
  const sent = useRef(false)
  const confirm = async (dialog: HTMLDialogElement | null): Promise<void> => {
    if (sent.current) return
    sent.current = true
    setSending(true)
    try {
      const done = await send<Done>(action.path, action.body)
      dialog?.close()
      action.done(done)
    } catch (error) {
      setProblem(error instanceof Refusal ? error.message : UNSURE)
    }
  }
  return (
    <Dialog title={action.title} onClose={onClose}>
      <div class="body">
        {action.details}
        <Problem text={problem} />
      </div>
      {problem === null && (
        <footer>
          <button
            type="button"
            class="primary"
            aria-disabled={sending}
            onClick={(event) => confirm(event.currentTarget.closest('dialog'))}
          >
            {action.verb}
          </button>
        </footer>
      )}
    </Dialog>
  )
}

export function Notices({ texts }: { texts: string[] }) {
  return (
    <div role="status" class="notices">
      {texts.map((text) => (
        <p key={text}>{text}</p>
      ))}
    </div>
  )
}
