/** Stores that can fail and lie: Cloudflare's bindings as their types describe them, and sessions. */

import { MemorySession } from "@openai/agents";
import type { Memory, Message, Namespace, Profile } from "../src/adapters/binding-types.js";

export class Faults {
  isDown = false;
  pretendsToDelete = false;
  /** It goes down after this many more deletes. */
  deletesLeft = Infinity;

  reach(): void {
    if (this.isDown) throw new Error("Service unavailable");
  }

  delete(really: () => unknown): void {
    if (this.deletesLeft-- <= 0) this.isDown = true;
    this.reach();
    if (!this.pretendsToDelete) really();
  }

  recover(): void {
    Object.assign(this, new Faults());
  }
}

interface Contents {
  memories: Memory[];
  messages: Message[];
}

export class FakeBinding implements Namespace {
  readonly faults = new Faults();
  readonly profiles = new Map<string, Contents>();
  #ids = 0;

  texts(name: string): string[] {
    return this.profiles.get(name)?.memories.map((memory) => memory.content) ?? [];
  }

  add(name: string, content: string, sessionId: string | null = null): Memory {
    const [id, now] = [String(++this.#ids).padStart(26, "0"), new Date()];
    const described = { type: "fact", summary: `Summary ${id}`, createdAt: now, updatedAt: now };
    const memory = { id, content, sessionId, ...described };
    this.#open(name).memories.push(memory);
    return memory;
  }

  async deleteProfile(name: string) {
    this.faults.delete(() => this.profiles.delete(name));
  }

  async getProfile(name: string): Promise<Profile> {
    const here = () => (this.faults.reach(), this.#open(name));
    const keep = (isKept: (memory: Memory) => boolean) =>
      this.faults.delete(() => (here().memories = here().memories.filter(isKept)));
    const get = async (id: string) => {
      const memory = here().memories.find((memory) => memory.id === id);
      if (!memory) throw new Error("Memory not found");
      return memory;
    };
    here();
    return {
      get,
      remember: async ({ content, sessionId }) => (here(), this.add(name, content, sessionId)),
      ingest: async (messages, options) => {
        for (const message of messages) {
          message.timestamp?.getTime(); // it takes a date, and not a date's text
          here().messages.push(message);
          this.add(name, `Said: ${message.content}`, options?.sessionId);
        }
      },
      async list({ limit = 20, cursor = "", sessionId } = {}) {
        if (limit > 500) throw new RangeError("The limit is 500");
        const rest = here().memories.filter(
          (memory) => memory.id > cursor && (!sessionId || memory.sessionId === sessionId),
        );
        const memories = rest.slice(0, limit).map(({ content: _, ...entry }) => entry);
        return rest.length > limit ? { memories, cursor: memories.at(-1)!.id } : { memories };
      },
      async recall() {
        const { memories } = here();
        const candidates = memories.map(({ id, summary }) => ({ id, summary, score: 0.5 }));
        const answer = memories.map((memory) => memory.content).join("\n");
        return { count: candidates.length, answer, candidates };
      },
      getSummary: async () => ({ summary: this.texts(name).join("\n") }),
      async delete(id) {
        const memory = await get(id);
        keep((other) => other !== memory);
        return memory;
      },
      deleteSession: async (id) => keep((memory) => memory.sessionId !== id),
    };
  }

  /** Opening a profile creates it. */
  #open(name: string): Contents {
    if (!/^[a-z0-9]([a-z0-9-]{0,98}[a-z0-9])?$/.test(name)) throw new Error("Invalid profile name");
    if (!this.profiles.has(name)) this.profiles.set(name, { memories: [], messages: [] });
    return this.profiles.get(name)!;
  }
}

/** Workers KV, with two keys to a page. */
export function fakeKv() {
  const entries = new Map<string, string>();
  return {
    entries,
    get: async (key: string) => entries.get(key) ?? null,
    put: async (key: string, body: string) => void entries.set(key, body),
    delete: async (key: string) => void entries.delete(key),
    async list({ prefix, cursor = "" }: { prefix: string; cursor?: string }) {
      const rest = [...entries.keys()].sort().filter((k) => k.startsWith(prefix) && k > cursor);
      const keys = rest.slice(0, 2).map((name) => ({ name }));
      return rest.length > 2 ? { keys, cursor: rest[1] } : { keys };
    },
  };
}

/** The real class, with the faults of a database behind it. */
export class FallibleSession extends MemorySession {
  constructor(
    sessionId: string,
    private readonly faults: Faults,
  ) {
    super({ sessionId });
  }

  override async getItems(limit?: number) {
    this.faults.reach();
    return super.getItems(limit);
  }

  override async clearSession() {
    this.faults.delete(() => super.clearSession());
  }
}

export class SessionDatabase {
  readonly faults = new Faults();
  readonly rows = new Map<string, FallibleSession>();

  readonly open = (id: string) => {
    if (!this.rows.has(id)) this.rows.set(id, new FallibleSession(id, this.faults));
    return this.rows.get(id)!;
  };
}
