import { param, text } from '../../functions/params.ts'

/** A user's name, room and phones share one field of /etc/passwd, so a comma in one would shift the others. */
export const gecosField = param('text with no comma', true, (value) => {
  const field = text().read(value)?.value
  return field?.includes(',') ? undefined : field
})
