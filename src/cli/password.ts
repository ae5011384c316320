// Reads a new password from a pipe or the keyboard. It is never an argument, which other users could see.
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { MusterError } from '../base/errors.ts'
import { EXIT } from './exit-status.ts'
import { writeError } from './terminal.ts'

export async function passwordFromStdin(): Promise<string> {
  return (await text(process.stdin)).replace(/\r?\n$/, '')
}

export async function promptForPassword(): Promise<string> {
  if (!process.stdin.isTTY)
    throw new MusterError('usage', 'there is no terminal to ask for a password on. Pipe it in, with --password-stdin.')
  // With no output, readline edits the line and shows nothing.
  const reader = createInterface({ input: process.stdin, terminal: true, historySize: 0 })
  reader.on('SIGINT', () => {
    reader.close()
    writeError('\n')
    process.exit(EXIT.SIGINT)
  })
  const lines = reader[Symbol.asyncIterator]()
  const ask = async (prompt: string): Promise<string> => {
    writeError(prompt)
    const { value = '' } = await lines.next()
    writeError('\n')
    return value
  }
  try {
    const password = await ask('Password: ')
    if (password === '' || password === (await ask('Again: '))) return password
    throw new MusterError('failed', 'the two passwords differ, so nothing was changed.')
  } finally {
    reader.close()
  }
}
