// What stands before a master in a real deployment: a certificate, and nginx as the manual configures it.
import { execFileSync, spawn } from 'node:child_process'
import { createHash, X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'
import { SITE_NAME } from './browser.ts'

/** `pin` is the hash by which a browser is told to trust this key, and no other. */
export function certificate(folder: string) {
  const [cert, key] = [`${folder}/api.crt`, `${folder}/api.key`]
  const words = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', '-subj', `/CN=${SITE_NAME}`]
  execFileSync('openssl', [...words, '-addext', `subjectAltName=DNS:${SITE_NAME}`, '-out', cert, '-keyout', key], {
    stdio: 'pipe',
  })
  const spki = new X509Certificate(readFileSync(cert)).publicKey.export({ type: 'spki', format: 'der' })
  return { cert, key, pin: createHash('sha256').update(spki).digest('base64') }
}

export function urlOf(scheme: 'http' | 'https', address: string): string {
  return `${scheme}://${SITE_NAME}:${address.split(':')[1]}/ui`
}

/** Passes on to the first of `masters` that answers. */
export async function nginx(root: string, masters: string[], tls: ReturnType<typeof certificate> | null) {
  const address = await freeAddress()
  const port = Number(address.split(':')[1])
  const folder = `${root}/nginx-${port}`
  mkdirSync(folder)
  const [, location] = /```nginx\n[^`]*?( *location [^}]*})/.exec(readFileSync('docs/dashboard.md', 'utf8')) ?? []
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${folder};`)
  const servers = masters.map((master, at) => `server ${master} max_fails=0 ${at > 0 ? 'backup' : ''};`)
  writeFileSync(
    `${folder}/nginx.conf`,
    `daemon off; master_process off; pid ${folder}/pid; events {}
    http {
      access_log off; ${temporary.join(' ')}
      upstream muster { ${servers.join(' ')} }
      server {
        listen ${address} ${tls ? `ssl; ssl_certificate ${tls.cert}; ssl_certificate_key ${tls.key}` : ''};
        ${location}
      }
    }`,
  )
  const child = spawn('/usr/sbin/nginx', ['-e', `${folder}/error.log`, '-c', `${folder}/nginx.conf`], {
    stdio: 'inherit',
  })
  const exited = once(child, 'exit')
  process.once('exit', () => child.kill())
  await until('nginx', async () => {
    const socket = connect(port, '127.0.0.1')
    return once(socket, 'connect').finally(() => socket.destroy())
  })
  return { url: urlOf(tls ? 'https' : 'http', address), stop: () => child.kill() && exited }
}
