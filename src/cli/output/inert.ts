// Escapes text from other hosts, which must not be able to control the operator's terminal.

/** Control characters but tab and line feed, and the marks that reverse the direction of text. */
const ACTIVE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu

function hex(char: string, width: number): string {
  return char.charCodeAt(0).toString(16).padStart(width, '0')
}

/** Escapes every character that a terminal would act on. */
export function inert(text: string): string {
  return text.replace(ACTIVE, (char) => (char > '\xff' ? `\\u${hex(char, 4)}` : `\\x${hex(char, 2)}`))
}

/** Also escapes line breaks, so that an id or a reason cannot forge a line of output. */
export function inertLine(text: string): string {
  return inert(text).replaceAll('\n', '\\n')
}

export function inertJson(json: string): string {
  return json.replace(ACTIVE, (char) => `\\u${hex(char, 4)}`)
}

/** A last line break starts no further line. */
export function inertLines(text: string): string[] {
  const lines = inert(text.replace(/\r\n?/g, '\n')).split('\n')
  if (lines.at(-1) === '') lines.pop()
  return lines
}
