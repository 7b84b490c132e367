/** Where writes and spans wait while the server is away, beside who is restricted or owns what. */

/** Keys have only lower-case hexadecimal digits and hyphens. A prefix has at least one hyphen. */
export interface Spool {
  get(key: string): Promise<string | null | undefined>;
  put(key: string, body: string): Promise<void>;
  delete(key: string): Promise<void>;
  keys(prefix: string): Promise<string[]>;
}

/** What waits here is lost with the process, or with a Worker's isolate. */
export class MemorySpool implements Spool {
  readonly #entries = new Map<string, string>();

  async get(key: string) {
    return this.#entries.get(key);
  }

  async put(key: string, body: string) {
    this.#entries.set(key, body);
  }

  async delete(key: string) {
    this.#entries.delete(key);
  }

  async keys(prefix: string) {
    return [...this.#entries.keys()].filter((key) => key.startsWith(prefix));
  }
}

interface KvNamespace extends Omit<Spool, "keys"> {
  list(options: { prefix: string; cursor?: string }): Promise<KvPage>;
}

interface KvPage {
  keys: { name: string }[];
  cursor?: string;
}

/** A spool in a Workers KV namespace, which all of a Worker's isolates share. */
export function kvSpool(kv: KvNamespace): Spool {
  return {
    get: (key) => kv.get(key),
    put: (key, body) => kv.put(key, body),
    delete: (key) => kv.delete(key),
    async keys(prefix) {
      const names = [];
      let page: KvPage | undefined;
      do {
        page = await kv.list({ prefix, cursor: page?.cursor });
        names.push(...page.keys.map((key) => key.name));
      } while (page.cursor);
      return names;
    },
  };
}

/** The part of a spool that is one queue's, with JSON for its entries. */
export class Shelf<T> {
  constructor(
    private readonly spool: Spool,
    private readonly prefix: string,
  ) {}

  async get(key: string): Promise<T | undefined> {
    const body = await this.spool.get(this.prefix + key);
    return body ? JSON.parse(body) : undefined;
  }

  put(key: string, entry: T): Promise<void> {
    return this.spool.put(this.prefix + key, JSON.stringify(entry));
  }

  delete(key: string): Promise<void> {
    return this.spool.delete(this.prefix + key);
  }

  /** In the order of their keys. */
  async *entries(startingWith = ""): AsyncGenerator<[key: string, entry: T]> {
    for (const whole of (await this.spool.keys(this.prefix + startingWith)).sort()) {
      const key = whole.slice(this.prefix.length);
      const entry = await this.get(key);
      if (entry !== undefined) yield [key, entry];
    }
  }
}
