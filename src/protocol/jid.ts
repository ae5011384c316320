// A jid is UTC to the millisecond, then the issuer's three-digit number.

export function formatJid(wallMs: number, masterNumber: number): string {
  return new Date(wallMs).toISOString().replace(/\D/g, '') + String(masterNumber).padStart(3, '0')
}

export function wallMsOf(jid: string): number {
  return Date.parse(jid.replace(/^(.{4})(..)(..)(..)(..)(..)(...).*/, '$1-$2-$3T$4:$5:$6.$7Z'))
}

export function masterNumberOf(jid: string): number {
  return Number(jid.slice(-3))
}
