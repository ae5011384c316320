import { defineFeature } from '../feature.ts'

export const pillar = defineFeature({
  name: 'pillar',
  requests: {
    pillar: async () => (await import('./requests.ts')).ownPillar,
  },
  minion: () => import('./minion.ts'),
  master: () => import('./master.ts'),
  functions: { pillar: () => import('./functions.ts'), saltutil: () => import('./refresh-function.ts') },
  runners: {
    git_pillar: () => import('./git-runners.ts'),
    grains: () => import('./held-grains/runners.ts'),
    pillar: () => import('./runners.ts'),
  },
  async localPillar(request, context) {
    const { compilePillar, keysReadByStack } = await import('./compile.ts')
    const pillar = await compilePillar(request, context)
    return { pillar, stackKeys: keysReadByStack.get(pillar) }
  },
})
