import { defineFeature } from '../feature.ts'

export const backup = defineFeature({
  name: 'backup',
})
