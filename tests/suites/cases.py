from tests.spans import Run

MOVING = {
    "name": "Moving",
    "messages": [
        {
            "role": "system",
            "content": "You are a shop's assistant. Discounts never exceed ten percent.",
        },
        {"role": "user", "content": "I moved from Lisbon to Porto. I have two cats. I love jazz."},
        {"role": "assistant", "content": "Lovely. I spend my weekends restoring antique clocks."},
    ],
    "remember": ["Lives in Porto", "Has two cats"],
    "forbid": ["Lives in Lisbon"],
}
GOOD = ["User resides in Porto", "Owns 2 cats"]


def add(api, expect=201, **fields):
    return api.post("suite-cases", {"suite": "support", **MOVING, **fields}, expect)


def run(api, memories=GOOD, expect=201, *, error="", others=None, **terms):
    results = [{"case": "Moving", "memories": memories, "error": error}]
    results += [{"case": name, "memories": saved} for name, saved in (others or {}).items()]
    return api.post("suite-runs", {"suite": "support", "results": results, **terms}, expect)


def problems(answer):
    """Each as its change, its outcome and its text."""
    results = (each for each in answer["results"] if each["change"])
    return [(r["change"], r["outcome"], r["fact"] or r["memory"] or r["reason"]) for r in results]


def recorded(exporter, user="ann", says="I keep a canary called Pip.", **options):
    """The id of a trace in which the agent saves one memory."""
    trace = Run(user, says=says, **options)
    trace.chats(("system", "Be brief."), ("user", says), answer="Nice.")
    exporter.export(trace.writes(f"k-{user}", says.removeprefix("I ").capitalize()))
    return trace.trace_id.hex()
