/** The agent goes on while the server is away. */

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it, type TestContext } from "node:test";
import { MemorySession, user } from "@openai/agents";
import { type ConnectionOptions, govern, kvSpool, Rejected, type Spool } from "../src/index.js";
import { FileSpool } from "../src/node.js";
import { Desk, HOLD } from "./desk.js";
import { FakeBinding, fakeKv } from "./fakes.js";

async function started(
  fake: FakeBinding,
  trouble: Desk["trouble"],
  options: Partial<ConnectionOptions> = {},
) {
  const desk = Object.assign(new Desk(options), { trouble });
  const memory = govern(fake, { name: "profiles", connection: desk.connection });
  return { desk, memory, ann: await memory.getProfile("ann") };
}

const SPOOLS: Record<string, (t: TestContext) => Promise<Spool>> = {
  KV: async () => kvSpool(fakeKv()),
  async files(t) {
    const directory = await mkdtemp(join(tmpdir(), "spool-"));
    t.after(() => rm(directory, { recursive: true }));
    return new FileSpool(directory);
  },
};

for (const [title, spoolFor] of Object.entries(SPOOLS)) {
  for (const trouble of ["away", 503] as const) {
    it(`reads go on, and writes wait in ${title} for the next process (${trouble})`, async (t) => {
      const [fake, spool] = [new FakeBinding(), await spoolFor(t)];
      fake.add("ann", "Old");
      const { desk, ann } = await started(fake, trouble, { spool });
      for (const content of ["One", HOLD, "Two", "Three"]) await ann.remember({ content });
      assert.equal((await ann.recall("all")).answer, "Old");
      assert.equal(await desk.connection.attend(), false);

      const next = (await started(fake, undefined, { spool })).desk;
      assert.ok((await next.connection.attend()) && (await next.connection.attend()));
      assert.deepEqual(fake.texts("ann"), ["Old", "One", "Two", "Three"]);
      const names = (await next.spans()).map((span) => span.name);
      assert.deepEqual(names, ["search_memory", ...Array(4).fill("create_memory")]);
    });
  }
}

it("a session takes items, and its spans arrive later", async () => {
  const desk = Object.assign(new Desk(), { trouble: "away" }) as Desk;
  const session = govern(new MemorySession(), {
    name: "chats",
    subject: "ann",
    connection: desk.connection,
  });
  for (let n = 0; n < 300; n++) await session.addItems([user("Hello")]);
  assert.equal((await session.getItems()).length, 300);
  assert.equal(await desk.connection.flush(), false);
  desk.trouble = undefined;
  assert.equal((await desk.spans()).length, 300);
});

it("a write goes through if the application chose that", async () => {
  const fake = new FakeBinding();
  await (await started(fake, "away", { whenAway: "write" })).ann.remember({ content: "One" });
  assert.deepEqual(fake.texts("ann"), ["One"]);
});

it("a waiting write goes with its memory, its session or its profile", async () => {
  const fake = new FakeBinding();
  const { desk, memory, ann } = await started(fake, "away");
  await ann.delete((await ann.remember({ content: "One" })).id);
  await ann.remember({ content: "Two", sessionId: "s1" });
  await ann.remember({ content: "Three" });
  await (await memory.getProfile("bob")).remember({ content: "Four" });
  await ann.deleteSession("s1");
  await memory.deleteProfile("bob");
  desk.trouble = undefined;
  await desk.connection.attend();
  assert.deepEqual([fake.texts("ann"), fake.texts("bob")], [["Three"], []]);
});

it("a waiting write outlasts a wrong key and the store's own outage", async () => {
  const fake = new FakeBinding();
  const { desk, ann } = await started(fake, "away");
  await ann.remember({ content: "One" });
  desk.trouble = 401;
  assert.equal(await desk.connection.attend(), false);
  [desk.trouble, fake.faults.isDown] = [undefined, true];
  assert.equal(await desk.connection.attend(), false);
  fake.faults.recover();
  await desk.connection.attend();
  assert.deepEqual(fake.texts("ann"), ["One"]);
});

it("what waits under one key is not sent under another", async () => {
  const [fake, spool] = [new FakeBinding(), kvSpool(fakeKv())];
  await (await started(fake, "away", { spool })).ann.remember({ content: "One" });
  const { desk } = await started(fake, undefined, { spool, key: "another" });
  assert.ok(await desk.connection.attend());
  assert.deepEqual(desk.questions, []);
});

it("a wrong key fails the write, instead of letting it through", async () => {
  const fake = new FakeBinding();
  const { ann } = await started(fake, 401, { whenAway: "write" });
  await assert.rejects(ann.remember({ content: "One" }), Rejected);
  assert.deepEqual(fake.texts("ann"), []);
});
