type Method = (...args: any[]) => unknown;

const wrappers = new WeakSet<object>();

export function isWrapped(target: object): boolean {
  return wrappers.has(target);
}

/** The target, with those of the methods replaced that it has. `instanceof` still holds. */
export function wrapped<T extends object>(target: T, methods: Record<string, Method>): T {
  const wrapper = new Proxy(target, {
    get(_, name) {
      const value: unknown = Reflect.get(target, name);
      if (typeof value !== "function" || name === "constructor") return value;
      if (typeof name === "string" && Object.hasOwn(methods, name)) return methods[name];
      // Private fields need the real `this`, and an RPC stub would take `bind` for a remote call.
      return (...args: unknown[]) => Reflect.apply(value, target, args);
    },
    set: (_, name, value) => Reflect.set(target, name, value),
  });
  wrappers.add(wrapper);
  return wrapper;
}
