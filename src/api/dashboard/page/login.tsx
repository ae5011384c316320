// The only script that is served without a session. It loads the rest once there is one.
import { render } from 'preact'
import { useState } from 'preact/hooks'

const MAIN = '/ui/main.js'
const SILENT = 'The agent does not answer.'

async function enter(): Promise<void> {
  const { start }: typeof import('./main.tsx') = await import(MAIN)
  render(null, document.body)
  start()
}

/** Resolves to null, or to why the login failed. */
async function logIn(form: HTMLFormElement): Promise<string | null> {
  const response = await fetch('/login', {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(Object.fromEntries(new FormData(form))),
  })
  if (!response.ok) return (await response.json()).error
  return enter().then(
    () => null,
    () => 'The password is right, but the dashboard did not load. Does this browser keep cookies?',
  )
}

function Login({ sections }: { sections: string[] }) {
  const [problem, setProblem] = useState(
    sections.length > 0 ? null : "No one can log in: the master's config has no external_auth.",
  )
  const [waiting, setWaiting] = useState(false)
  const submit = async (event: SubmitEvent, form: HTMLFormElement): Promise<void> => {
    event.preventDefault()
    if (waiting) return
    setWaiting(true)
    setProblem(null)
    setProblem(await logIn(form).catch(() => SILENT))
    setWaiting(false)
  }
  return (
    <main class="login">
      <h1 class="brand">muster</h1>
      <form class="panel body" onSubmit={(event) => submit(event, event.currentTarget)}>
        <label>
          User <input name="username" autocomplete="username" autocapitalize="none" required />
        </label>
        <label>
          Password <input name="password" type="password" autocomplete="current-password" required />
        </label>
        {sections.length > 1 && (
          <label>
            Log in through
            <select name="eauth">
              {sections.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        )}
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <button type="submit" class="primary" aria-disabled={waiting}>
          Log in
        </button>
      </form>
    </main>
  )
}

// The script checks for a session, since a link from another site sends no cookie with the page's own request.
try {
  const { eauth, session }: { eauth: string[]; session: object | null } = await (await fetch('/login')).json()
  if (session) await enter()
  else render(<Login sections={eauth} />, document.body)
  if (!session) document.querySelector('input')?.focus()
  // What the last user typed into the run form is not for the next one.
  if (!session) sessionStorage.clear()
} catch {
  render(<p class="problem">{SILENT} Reload the page to try again.</p>, document.body)
}
