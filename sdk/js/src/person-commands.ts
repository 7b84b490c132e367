/** The commands about all of a person's data, and about threads. */

import {
  type Adapter,
  type Found,
  keepsRecords,
  NotConfirmed,
  type RecordAdapter,
  type ThreadAdapter,
  type Wanted,
} from "./adapter.js";
import { bytesOf, jsonOf, markOf, textOf } from "./content.js";
import type { Result } from "./record-commands.js";

const MAX_ROUNDS = 5;
export const MAX_ANSWER_BYTES = 2 * 2 ** 20; // of the 4 MiB that a report may have

/** Hands back a keyed hash of each record, by which `recheck` knows it again. */
export async function erase(adapter: Adapter, person: Wanted & { salt: string }): Promise<Result> {
  refuseWildcard(person);
  const { checked, partial } = adapter.searched(person);
  const gone: Found[] = [];
  let result: Result = { outcome: "done", checked: `${checked} ${adapter.system.leaves}` };
  try {
    await removeAll(adapter, person, gone);
    await adapter.purge?.(person);
    await adapter.register.forget(person);
  } catch (error) {
    result = failure(error); // the next try will not find what this one has deleted
  }
  // Where an address is not one person's, another's record could have the same mark.
  const marked = [...gone.filter((item) => !(partial && item.id)), ...person.threads.map(thread)];
  const marks = marked.slice(0, MAX_ANSWER_BYTES / 80).map((item) => marksOf(person.salt, item));
  return { ...result, found: gone.length, value: marks, partial };
}

/** Pages can shift under us, so only a search that comes back empty proves anything. */
async function removeAll(adapter: Adapter, person: Wanted, gone: Found[]): Promise<void> {
  let left = await adapter.find(person);
  for (let round = 0; left.length && round < MAX_ROUNDS; round++) {
    const before = left;
    await adapter.remove(before, person);
    left = await adapter.find(person);
    const staying = new Set(left.map(jsonOf));
    for (const item of before) if (!staying.has(jsonOf(item))) gone.push(item);
  }
  if (left.length) {
    throw new NotConfirmed(
      `The store said that it had deleted them, and still returns ${left.length}.`,
    );
  }
}

export function failure(error: unknown): Result {
  return { outcome: "failed", error: String(error).slice(0, 500) };
}

/** Removes what was erased and has come back, and nothing that is new. */
export async function recheck(
  adapter: Adapter,
  order: { salt: string; marks: string[]; places: Record<string, string> },
): Promise<Result> {
  const done: Result = { outcome: "done", partial: true, found: 0, value: [] };
  if (!keepsRecords(adapter)) {
    return { ...done, checked: "Not looked for: undated items cannot be told from new ones." };
  }
  const [{ salt, places }, erased] = [order, new Set(order.marks)];
  const returned = async () => {
    const used = await adapter.addresses();
    const there = await foundAt(
      adapter,
      used.filter((address) => markOf(salt, address) in places),
    );
    return there.filter((item) => erased.has(marksOf(salt, item)[1]));
  };
  const found = await returned();
  await adapter.remove(found);
  if (found.length && (await returned()).length) {
    throw new NotConfirmed("The store still returns erased records after deleting them.");
  }
  const value = found.map((item) => marksOf(salt, item)[1]);
  const checked = "Listed again, at the addresses that the application has written to.";
  return { ...done, found: found.length, value, checked };
}

export async function exportAll(adapter: Adapter, person: Wanted): Promise<Result> {
  refuseWildcard(person);
  let room = MAX_ANSWER_BYTES;
  const found = await adapter.find(person);
  const listed = found
    .map((item) => (item.id ? { ...item, table: "" } : { thread: item.address }))
    .filter((item) => (room -= bytesOf(jsonOf(item)).length) > 0);
  const partial = adapter.searched(person).partial || listed.length < found.length;
  const checked = partial ? "Listed by the store, but not in full." : "Listed by the store.";
  return { outcome: "done", found: found.length, value: listed, checked, partial };
}

export async function prune(
  adapter: ThreadAdapter,
  order: { thread: string; idle_since: string; keep?: number },
): Promise<Result> {
  if ("keep" in order) throw new Error(`${adapter.system.title} deletes only whole threads.`);
  const last = adapter.lastUse(order.thread);
  if (last && last > new Date(order.idle_since)) {
    return { outcome: "overtaken", checked: "The thread was used again, and was left alone." };
  }
  const found = Number(await adapter.exists(order.thread));
  await adapter.remove([thread(order.thread)]);
  if (await adapter.exists(order.thread)) {
    throw new NotConfirmed("The thread is still listed after deleting it.");
  }
  return { outcome: "done", found, checked: "It is no longer listed." };
}

export async function foundAt(store: RecordAdapter, addresses: string[]): Promise<Found[]> {
  const found = [];
  for (const address of addresses) {
    for await (const { id, value } of store.records(address)) {
      found.push({ address, id, text: textOf(value) });
    }
  }
  return found;
}

export function thread(address: string): Found {
  return { address, id: "", text: "" };
}

function refuseWildcard({ subject }: Wanted): void {
  if (/^[*%_?.\s]*$/.test(subject)) throw new Error("An empty or wildcard subject is refused.");
}

function marksOf(salt: string, { address, text }: Found): [string, string] {
  return [markOf(salt, address), markOf(salt, address, text)];
}
