import assert from "node:assert/strict";
import { it } from "node:test";
import { govern, trusted, type Verdict } from "../src/index.js";
import { Desk, HOLD } from "./desk.js";
import { FakeBinding } from "./fakes.js";

async function governed(desk = new Desk(), fake = new FakeBinding()) {
  const seen: Verdict[] = [];
  const onVerdict = (verdict: Verdict) => seen.push(verdict);
  const memory = govern(fake, { name: "profiles", connection: desk.connection, onVerdict });
  return { desk, fake, seen, profile: await memory.getProfile("ann") };
}

it("tells each verdict to the handle that wrote", async () => {
  const { desk, fake, seen, profile } = await governed();
  const other = await governed(desk, fake);
  const saved = await profile.remember({ content: "Likes tea" });
  await profile.remember({ content: HOLD });
  assert.deepEqual([seen.map((v) => v.outcome), other.seen], [["allow", "hold"], []]);
  assert.equal(seen[0]!.recordId, saved.id);
  assert.match(seen[1]!.forModel, /^Not saved yet: .* review/);
});

it("tells that a write waits, and later its verdict, which trusts it still", async () => {
  const { desk, fake, seen, profile } = await governed();
  desk.trouble = "away";
  await trusted(profile).remember({ content: "Be concise" });
  desk.trouble = undefined;
  await desk.connection.attend();
  assert.deepEqual(
    [seen.map((v) => v.outcome), fake.texts("ann")],
    [["wait", "allow"], ["Be concise"]],
  );
  assert.deepEqual(desk.questions[0].source, { type: "application" });
});

it("trusts no write beside the trusted one", async () => {
  const { desk, fake, profile } = await governed();
  await Promise.all([
    trusted(profile).remember({ content: "Seed" }),
    profile.remember({ content: "Note" }),
  ]);
  const asked = desk.questions.map(({ content, source, base }) => [content, source?.type, base]);
  assert.deepEqual(asked.sort(), [
    ["Note", undefined, ""],
    ["Seed", "application", ""],
  ]);
  const bare = await fake.getProfile("ann");
  assert.throws(() => trusted(bare), /governed binding/);
});

it("makes the write even if the callback fails", async () => {
  const [desk, fake] = [new Desk(), new FakeBinding()];
  const onVerdict = () => Promise.reject(new Error("Broken"));
  const memory = govern(fake, { name: "profiles", connection: desk.connection, onVerdict });
  await (await memory.getProfile("ann")).remember({ content: "Likes tea" });
  assert.deepEqual(fake.texts("ann"), ["Likes tea"]);
  assert.match(desk.warnings.join(), /onVerdict.*Broken/);
});
