/** Wraps a Cloudflare Agent Memory binding, and each profile that it opens. */

import { isStoredId } from "../adapter.js";
import { saidBy } from "../conversation.js";
import type { Caller } from "../gate.js";
import { Governor } from "../governor.js";
import { recordsAttributes } from "../reporting.js";
import { wrapped } from "../wrapping.js";
import type { Memory, Namespace, Profile } from "./binding-types.js";
import { type BindingOptions, idsIn, Profiles } from "./profiles.js";

interface Hit {
  id: string;
  summary: string;
  content?: string;
  score?: number;
}

const TRUSTED = new WeakMap<Profile, () => Profile>();

/**
 * The profile, for the application's own text, such as a first system prompt. No signal but a
 * secret stops its writes, so never hand it to a model or a tool.
 */
export function trusted<P extends Profile>(profile: P): P {
  const make = TRUSTED.get(profile);
  if (!make) throw new TypeError("trusted() takes a profile of a governed binding.");
  return make() as P;
}

export function wrapBinding<T extends Namespace>(namespace: T, options: BindingOptions): T {
  if ([options.subject, options.tenant].some((given) => given && typeof given !== "function")) {
    throw new TypeError("For a binding, `subject` and `tenant` are functions of a profile's name.");
  }
  const governor = Governor.of(options, "binding", (r) => new Profiles(namespace, options, r));
  governor.adapter.namespace = namespace;
  const { onVerdict } = options;
  governor.gate.onVerdict = onVerdict ?? governor.gate.onVerdict;
  return wrapped(namespace, {
    async getProfile(name) {
      const bare = await namespace.getProfile(name);
      const profile = wrapProfile(bare, name, governor, { onVerdict });
      TRUSTED.set(profile, () => wrapProfile(bare, name, governor, { onVerdict, isTrusted: true }));
      return profile;
    },
    async deleteProfile(name) {
      await governor.gate.forget((write) => write.address === name);
      const ids = await idsIn(await namespace.getProfile(name));
      return deleting(governor, name, ids, () => namespace.deleteProfile(name));
    },
  } satisfies Namespace);
}

function wrapProfile(
  profile: Profile,
  address: string,
  governor: Governor<Profiles>,
  caller: Caller,
): Profile {
  const { gate, restrictions, connection } = governor;
  const owner = governor.adapter.ownerOf(address);

  /** `hidden` stands in for the read while the person's records are restricted. */
  async function searching<R>(
    read: () => Promise<R>,
    hitsOf: (result: R) => Hit[],
    hidden: () => R,
    query?: string,
  ): Promise<R> {
    if (await restrictions.has(owner)) return hidden();
    return governor.span("search_memory", owner, async (span) => {
      const result = await read();
      const hits = hitsOf(result);
      // A summary is not the memory's text, and would be taken for a change to it.
      const records = hits.map(({ id, content, score }) => ({
        address,
        id,
        value: content,
        score,
      }));
      Object.assign(span, recordsAttributes(records, owner), { "gen_ai.memory.query.text": query });
      const shown = hits.map((h) => ({ type: "memory", name: h.id, text: h.content ?? h.summary }));
      connection.recent.add(owner, shown);
      return result;
    });
  }

  return wrapped(profile, {
    async remember(incoming) {
      const { content, sessionId = null } = incoming;
      let stored: Memory | undefined;
      const commit = async () => (stored = await profile.remember({ ...incoming, content })).id;
      const id = await gate.write(
        address,
        { value: content, options: { sessionId } },
        commit,
        caller,
      );
      return stored ?? standIn(id, content, sessionId);
    },

    async ingest(given, options) {
      const messages = Array.from(given, (message) => ({ ...message }));
      const exact = { value: messages, options: { input: true, sessionId: options?.sessionId } };
      const said = messages.flatMap(({ role, content }) => saidBy(role, content));
      await gate.write(address, exact, () => profile.ingest(messages, options), caller, said);
    },

    get: (id) =>
      searching(
        () => profile.get(id),
        (memory) => [memory],
        () => {
          throw new Error("The use of this profile's memories is restricted.");
        },
      ),

    list: (options) =>
      searching(
        () => profile.list(options),
        (page) => page.memories,
        () => ({ memories: [] }),
      ),

    recall: (query, options) =>
      searching(
        () => profile.recall(query, options),
        (recalled) => recalled.candidates,
        () => ({ count: 0, answer: "", candidates: [] }),
        query,
      ),

    getSummary: (options) =>
      searching(
        () => profile.getSummary(options),
        () => [],
        () => ({ summary: "" }),
      ),

    async delete(id) {
      if (!isStoredId(id)) {
        const [waited] = await gate.forget((w) => w.address === address && w.record_id === id);
        if (waited)
          return standIn(id, waited.value.value as string, waited.value.options.sessionId);
      }
      return deleting(governor, address, [id], () => profile.delete(id));
    },

    async deleteSession(id) {
      await gate.forget((w) => w.address === address && w.value.options.sessionId === id);
      const ids = id ? await idsIn(profile, id) : []; // an empty filter would list them all
      return deleting(governor, address, ids, () => profile.deleteSession(id));
    },
  } satisfies Profile);
}

/** What the application is handed for a memory that is not in the store. */
function standIn(id: string, content: string, sessionId: string | null = null): Memory {
  const dates = { createdAt: new Date(), updatedAt: new Date() };
  return { id, type: "fact", summary: content, content, sessionId, ...dates };
}

function deleting<R>(
  governor: Governor<Profiles>,
  address: string,
  ids: string[],
  call: () => Promise<R>,
): Promise<R> {
  if (!ids.length) return call(); // a span that names no record would stand for all of them
  const [owner, records] = [governor.adapter.ownerOf(address), ids.map((id) => ({ address, id }))];
  return governor.span("delete_memory", owner, (span) => {
    Object.assign(span, recordsAttributes(records, owner));
    return call();
  });
}
