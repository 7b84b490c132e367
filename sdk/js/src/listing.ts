/** The command that takes a store's inventory, one page at a time. */

import {
  type Adapter,
  type Entry,
  isStoredId,
  keepsRecords,
  type RecordAdapter,
} from "./adapter.js";
import { bytesOf, jsonOf, textOf } from "./content.js";
import { MAX_ANSWER_BYTES } from "./person-commands.js";
import type { Result } from "./record-commands.js";

const PAGE = 500;
const MAX_CHARACTERS = 100_000; // of one record

interface Order {
  inventory: number;
  offset: number;
  addresses?: string[];
  places?: [address: string, id: string][];
}

interface Place {
  inventory: number;
  offset: number;
  addresses: string[];
  rest: AsyncIterator<Entry>;
}

/** It keeps its place between the pages of one round. A later one finds it by skipping ahead. */
export class Lister {
  #place?: Place;

  constructor(private readonly adapter: Adapter) {}

  /** Always partial, since only the addresses that have been seen can be listed. */
  async list(order: Order): Promise<Result> {
    return { outcome: "done", value: await this.#answer(order), partial: true };
  }

  async #answer(order: Order): Promise<object> {
    const { adapter } = this;
    if (!keepsRecords(adapter)) {
      return { records: [], threads: (await this.#addresses(order)).length };
    }
    if (order.places) return { absent: await absentOf(adapter, order.places) };
    let place = this.#place;
    this.#place = undefined; // a failure midway must not skip what it had read
    if (place?.inventory !== order.inventory || place.offset !== order.offset) {
      const addresses = await this.#addresses(order);
      place = { ...order, addresses, rest: everything(adapter, addresses, order.offset) };
    }
    const { records, more } = await pageOf(adapter, place.rest);
    if (!more) return { records, more, share: 1 };
    this.#place = { ...place, offset: order.offset + records.length };
    const share = place.addresses.indexOf(records.at(-1)!.address) / place.addresses.length;
    return { records, more, share };
  }

  async #addresses(order: Order): Promise<string[]> {
    const known = [...(order.addresses ?? []), ...(await this.adapter.addresses())];
    return [...new Set(known)].filter(Boolean).sort();
  }
}

async function* everything(store: RecordAdapter, addresses: string[], skip: number) {
  for (const address of addresses) {
    for await (const entry of store.records(address)) if (skip-- <= 0) yield entry;
  }
}

async function pageOf(store: RecordAdapter, rest: AsyncIterator<Entry>) {
  const records = [];
  for (let room = MAX_ANSWER_BYTES; room > 0 && records.length < PAGE;) {
    const next = await rest.next();
    if (next.done) return { records, more: false };
    const { address, id, value, writtenAt } = next.value;
    const text = textOf(value);
    const content = text.length <= MAX_CHARACTERS ? text : null;
    records.push({
      address,
      id,
      content,
      written_at: writtenAt ?? null,
      ...store.ownerOf(address),
    });
    room -= bytesOf(jsonOf(records.at(-1))).length;
  }
  return { records, more: true };
}

/** Pages can shift under a listing, so a record is missing only if its id finds nothing. */
async function absentOf(store: RecordAdapter, places: [string, string][]) {
  const absent = [];
  for (const [address, id] of places) {
    if (isStoredId(id) && (await store.read(address, id)) == null) absent.push([address, id]);
  }
  return absent;
}
