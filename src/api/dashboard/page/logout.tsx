// Logs out, whether the master answers or not.
import { render } from 'preact'
import { LOGGED_OUT_COOKIE } from '../../cookies.ts'
import { PATIENCE_MS } from './connection.ts'

const AGAIN_MS = 2000
/** The browser's other tabs show the fleet too, and a master that is down cannot tell them. */
const tabs = new BroadcastChannel('logout')

function isMarked(): boolean {
  return document.cookie.split('; ').includes(`${LOGGED_OUT_COOKIE}=1`)
}

/** True once the master has ended the session. An answer that is not the master's JSON comes from a proxy. */
async function tellMaster(): Promise<boolean> {
  try {
    const response = await fetch('/logout', { method: 'POST', signal: AbortSignal.timeout(PATIENCE_MS) })
    const answer: { code?: unknown } = await response.json()
    return response.ok || answer.code === 'login'
  } catch {
    return false
  }
}

function Untold() {
  return (
    <main class="login">
      <h1 class="brand">muster</h1>
      <div class="panel body" role="alert">
        <p>
          <b>You are logged out in this browser.</b>
        </p>
        <p class="problem">The master does not answer, so it has not ended the session yet.</p>
        <p>
          This page tells it as soon as it is back. If you close the page first, the session ends at this browser's next
          request, which is refused.
        </p>
      </div>
    </main>
  )
}

async function leave(root: HTMLElement): Promise<void> {
  sessionStorage.clear()
  document.title = 'muster'
  render(<p class="note">Logging out…</p>, root)
  const slow = setTimeout(() => render(<Untold />, root), AGAIN_MS)
  // A new login clears the logged-out cookie, and this page must not end that new session.
  while (isMarked() && !(await tellMaster())) {
    render(<Untold />, root)
    await new Promise((resolve) => setTimeout(resolve, AGAIN_MS))
  }
  clearTimeout(slow)
  location.reload()
}

/** Returns the function that logs out. It removes the page in `root` at once, in every tab. */
export function prepareLogout(root: HTMLElement): () => void {
  tabs.addEventListener('message', () => void leave(root), { once: true })
  return () => {
    // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is only for HTTPS, and not in browsers of 2024.
    document.cookie = `${LOGGED_OUT_COOKIE}=1; path=/; SameSite=Strict`
    tabs.postMessage(null)
    void leave(root)
  }
}
