// libp2p calls `Promise.withResolvers`, which Node.js 20 lacks.
if (!('withResolvers' in Promise)) {
  Object.defineProperty(Promise, 'withResolvers', {
    configurable: true,
    writable: true,
    value() {
      const settlers = {}
      const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }))
      return { promise, ...settlers }
    },
  })
}
