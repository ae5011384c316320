// The numbers of RFC 8949. An item's first byte has its kind in the upper three bits.

export const UNSIGNED = 0x00
export const NEGATIVE = 0x20
export const BYTES = 0x40
export const TEXT = 0x60
export const LIST = 0x80
export const MAP = 0xa0
export const TAG = 0xc0
export const SIMPLE = 0xe0

/** In the lower five bits, a value below this is the number itself. 24 to 27 announce 1, 2, 4 and 8 bytes of it. */
export const FOLLOWS = 24

export const BIG_UNSIGNED = TAG | 2
export const BIG_NEGATIVE = TAG | 3
export const FALSE = 0xf4
export const TRUE = 0xf5
export const NULL = 0xf6
export const UNDEFINED = 0xf7
export const FLOAT16 = 0xf9
export const FLOAT32 = 0xfa
export const FLOAT64 = 0xfb
