import type { Metafile } from 'esbuild'

export function licencesOf(metafiles: Metafile[]): string
