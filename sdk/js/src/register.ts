import type { Person } from "./adapter.js";
import { markOf } from "./content.js";
import type { Shelf } from "./spool.js";

/** The addresses that have been used, by whose they are. */
export class Register {
  constructor(private readonly shelf: Shelf<string>) {}

  async note(address: string, owner: Person): Promise<void> {
    const key = prefixOf(owner) + markOf("", address);
    if (!(await this.shelf.get(key))) await this.shelf.put(key, address);
  }

  /** One person's, or everyone's. */
  async addresses(person?: Person): Promise<string[]> {
    const found = new Set<string>();
    for await (const [, address] of this.shelf.entries(person && prefixOf(person))) {
      found.add(address);
    }
    return [...found];
  }

  /** An address may name them, so an erasure clears it too. */
  async forget(person: Person): Promise<void> {
    for await (const [key] of this.shelf.entries(prefixOf(person))) await this.shelf.delete(key);
  }
}

function prefixOf({ tenant, subject }: Person): string {
  return `${markOf("", tenant, subject)}-`;
}
