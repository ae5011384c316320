// The page's own files, which the build puts in dist/ui.
import { readFile } from 'node:fs/promises'
import { MusterError, messageOf } from '../../base/errors.ts'
import { builtFile } from '../../os/built-file.ts'
import type { App, Exchange } from '../context.ts'

/** No content from elsewhere, nothing inline, no framing, and no text ever parsed as markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ')

function file(name: string, type: string) {
  let text: string | undefined
  return async (c: Exchange): Promise<Response> => {
    text ??= await readFile(builtFile(`ui/${name}`), 'utf8').catch((error) => {
      throw new MusterError('failed', `this installation lacks the dashboard's files: ${messageOf(error)}`)
    })
    return c.body(text, 200, {
      'Content-Type': `${type}; charset=utf-8`,
      'Content-Security-Policy': POLICY,
      'Referrer-Policy': 'same-origin',
    })
  }
}

/** The login page is served to anyone. It loads the rest once it has a session. */
export function addLoginPage(app: App): void {
  app.get('/ui', file('index.html', 'text/html'))
  app.get('/ui/login.js', file('login.js', 'text/javascript'))
  app.get('/ui/style.css', file('style.css', 'text/css'))
  app.get('/ui/icon.svg', file('icon.svg', 'image/svg+xml'))
}

export function addScript(app: App): void {
  app.get('/ui/main.js', file('main.js', 'text/javascript'))
}
