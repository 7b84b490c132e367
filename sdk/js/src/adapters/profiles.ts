/** Cloudflare Agent Memory. An address is a profile's name, and a value is a memory's content. */

import { bytesToHex, hexToBytes } from "@noble/hashes/utils";
import {
  declared,
  type Entry,
  type Found,
  isStoredId,
  type Owner,
  type RecordAdapter,
  type Wanted,
  type WriteOptions,
} from "../adapter.js";
import { bytesOf, jsonOf } from "../content.js";
import type { Setup } from "../governor.js";
import { canonicalId, isEmail, sameId, spellingsOf } from "../ids.js";
import { foundAt } from "../person-commands.js";
import type { Register } from "../register.js";
import type { OnVerdict } from "../verdicts.js";
import type { Memory, Message, Namespace, Profile } from "./binding-types.js";

const PAGE = 500;
const NAME = /^[a-z0-9]([a-z0-9-]{0,98}[a-z0-9])?$/;
const SPELT = "hex--";

export interface BindingOptions extends Setup {
  /** Whose a profile is; with nothing, it is shared. By default, the inverse of `profileFor`. */
  subject?: (profile: string) => string | undefined;
  tenant?: (profile: string) => string | undefined;
  /** The inverse of `subject`. The binding lists no profiles, so an erasure needs it. */
  addressFor?: (subject: string, tenant: string) => string;
  /** Called with the gate's verdict on each write. */
  onVerdict?: OnVerdict;
}

/** A profile's name for any id: the id itself if Cloudflare takes it, or else it in hexadecimal. */
export function profileFor(subject: string): string {
  const isPlain = NAME.test(subject) && !subject.startsWith(SPELT);
  return isPlain ? subject : SPELT + bytesToHex(bytesOf(subject));
}

function subjectOf(profile: string): string {
  const hex = /^hex--((?:[\da-f]{2})+)$/.exec(profile)?.[1];
  const subject = hex ? new TextDecoder().decode(hexToBytes(hex)) : profile;
  return profileFor(subject) === profile ? subject : "";
}

export class Profiles implements RecordAdapter {
  readonly system = declared("js-cloudflare-binding");
  readonly name: string;
  readonly copy: RecordAdapter["copy"];

  constructor(
    public namespace: Namespace,
    private readonly options: BindingOptions,
    readonly register: Register,
  ) {
    this.name = options.name;
    this.copy = { name: options.copy ?? "shared", ephemeral: false };
  }

  ownerOf(address: string): Owner {
    const subject = (this.options.subject ?? subjectOf)(address) ?? "";
    const tenant = this.options.tenant?.(address) ?? "";
    return { subject, scope: subject ? "user" : "global", tenant };
  }

  addresses(): Promise<string[]> {
    return this.register.addresses();
  }

  async *records(address: string): AsyncGenerator<Entry> {
    const profile = await this.namespace.getProfile(address);
    for (const id of await idsIn(profile)) {
      const memory = await memoryIn(profile, id); // a listing has only summaries
      if (memory) yield { address, id, value: memory.content, writtenAt: memory.updatedAt };
    }
  }

  async read(address: string, id: string): Promise<unknown> {
    return (await memoryIn(await this.namespace.getProfile(address), id))?.content;
  }

  async optionsOf(address: string, id: string): Promise<WriteOptions> {
    return { sessionId: (await memoryIn(await this.namespace.getProfile(address), id))?.sessionId };
  }

  async write(address: string, id: string, value: unknown, options: WriteOptions) {
    await this.register.note(address, this.ownerOf(address));
    const profile = await this.namespace.getProfile(address);
    if (options.input) {
      const messages = (value as Message[]).map(({ role, content, timestamp }) =>
        timestamp ? { role, content, timestamp: new Date(timestamp) } : { role, content },
      );
      return profile.ingest(messages, { sessionId: options.sessionId });
    }
    const replaced = isStoredId(id) ? await memoryIn(profile, id) : undefined;
    const { sessionId } = replaced ?? options;
    const memory = await profile.remember({ content: value as string, sessionId });
    if (replaced && memory.id !== id) await this.delete(address, id); // there is no update
    return memory.id;
  }

  async delete(address: string, id: string): Promise<void> {
    const profile = await this.namespace.getProfile(address);
    await unlessMissing(profile, id, () => profile.delete(id));
  }

  named(person: Wanted): Wanted["records"] {
    return person.records.filter(
      ([address, id]) => id && isStoredId(id) && this.#isHome(address, person),
    );
  }

  async find(person: Wanted): Promise<Found[]> {
    const found = await foundAt(this, await this.#homesOf(person));
    const listed = new Set(found.map(({ address, id }) => jsonOf([address, id])));
    for (const [address, id] of this.named(person)) {
      if (listed.has(jsonOf([address, id]))) continue;
      const profile = await this.namespace.getProfile(address);
      // The binding throws for a missing memory, and the listing has just shown that it answers.
      const memory = await profile.get(id).catch(() => {});
      if (memory) found.push({ address, id, text: memory.content, isUnlisted: true });
    }
    return found;
  }

  /** A listing throws in an outage. A throwaway memory would be paid for, and kept until a purge. */
  async probe(person?: Wanted): Promise<void> {
    const [home] = person ? await this.#homesOf(person) : [];
    if (home) await (await this.namespace.getProfile(home)).list({ limit: 1 });
  }

  async remove(found: Found[]): Promise<void> {
    for (const { address, id } of found) await this.delete(address, id);
  }

  /** Even an empty profile may have messages. Opening one creates it, so nothing follows this. */
  async purge(person: Wanted): Promise<string> {
    const homes = await this.#homesOf(person);
    for (const home of homes) await this.namespace.deleteProfile(home);
    for (const home of homes) await this.register.forget(this.ownerOf(home));
    return "Cloudflare only marks a profile as deleted, and purges it later, at a time that it does not report.";
  }

  searched(person: Wanted) {
    const { addressFor, subject } = this.options;
    const isGuess = !addressFor && (subject || profileFor(person.subject) !== person.subject);
    if (this.#homeOf(person) && !isGuess) {
      return { checked: "Their profile was listed again, and was empty.", partial: false };
    }
    const checked =
      "The profiles known to be theirs were listed again, and were empty. They may have others, " +
      "because their id does not tell a profile's name.";
    return { checked, partial: true };
  }

  #homeOf({ subject, tenant }: Wanted): string | undefined {
    const home = (this.options.addressFor ?? profileFor)(subject, tenant);
    const owner = this.ownerOf(home);
    const isTheirs = sameId(owner.subject, subject) && owner.tenant === tenant;
    return isTheirs && NAME.test(home) ? home : undefined;
  }

  async #homesOf(person: Wanted): Promise<string[]> {
    const known = [
      ...spellingsOf(person.subject).map((subject) => this.#homeOf({ ...person, subject }) ?? ""),
      ...person.records.map(([address]) => address),
      // Version 0.1.0 noted each letter case of an email apart.
      ...(await this.register.addresses(isEmail(canonicalId(person.subject)) ? undefined : person)),
    ];
    return [...new Set(known)].filter((home) => this.#isHome(home, person));
  }

  #isHome(address: string, person: Wanted): boolean {
    if (!address) return false;
    const { subject, tenant } = this.ownerOf(address);
    // Where a name tells no tenant, the ledger has it from the application's own spans.
    return sameId(subject, person.subject) && (!tenant || tenant === person.tenant);
  }
}

export async function idsIn(profile: Profile, sessionId?: string): Promise<string[]> {
  const ids = [];
  let cursor: string | undefined;
  do {
    const page = await profile.list({ limit: PAGE, cursor, sessionId });
    ids.push(...page.memories.map((memory) => memory.id));
    cursor = page.cursor;
  } while (cursor);
  return ids;
}

function memoryIn(profile: Profile, id: string): Promise<Memory | undefined> {
  return unlessMissing(profile, id, () => profile.get(id));
}

/** The binding throws alike for a missing memory and for an outage. Only a listing tells which. */
async function unlessMissing(profile: Profile, id: string, call: () => Promise<Memory>) {
  try {
    return await call();
  } catch (error) {
    if ((await idsIn(profile)).includes(id)) throw error;
    return undefined;
  }
}
