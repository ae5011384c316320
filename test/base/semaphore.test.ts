import { expect, test } from 'vitest'
import { Semaphore } from '../../src/base/semaphore.ts'

test('one that gives up its wait is rejected at once, and its turn goes to the next', async () => {
  const semaphore = new Semaphore(1)
  const [patient, impatient] = [new AbortController(), new AbortController()]
  const release = await semaphore.take(patient.signal)
  const [second, third] = [semaphore.take(impatient.signal), semaphore.take(patient.signal)]
  impatient.abort(new Error('gave up'))
  await expect(second).rejects.toThrow('gave up')
  release()
  await expect(third).resolves.toBeTypeOf('function')
})
