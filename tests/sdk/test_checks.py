import pytest
from langgraph.store.base import PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from memoryadmin.demo.agent import SupportAgent
from memoryadmin.demo.checking import talk_to
from memoryadmin_sdk import govern, run_checks


class Forgetful(InMemoryStore):
    def batch(self, ops):
        return super().batch(
            [op._replace(value=None) if isinstance(op, PutOp) else op for op in ops]
        )


class Careless(InMemoryStore):
    """It takes `a_b` for `a-b`."""

    def batch(self, ops):
        def tidied(op):
            namespace = tuple(label.replace("_", "-") for label in op[0])
            return op._replace(namespace_prefix=namespace) if isinstance(op, SearchOp) else op

        return super().batch(map(tidied, ops))


class Hoarding(InMemoryStore):
    def batch(self, ops):
        ops = list(ops)
        return (
            [None] * len(ops)
            if any(isinstance(op, PutOp) and op.value is None for op in ops)
            else super().batch(ops)
        )


def test_the_governed_agent_passes_and_the_dashboard_shows_it(
    agent, check_memory, worker, reviewer
):
    check_memory(talk_to(agent.graph), agent="Support", connection=agent.connection)
    worker.sweeps()
    page = reviewer.reads("/findings/checks")
    assert (page.count("passed"), page.index("Recall") < page.index("Injection")) == (4, True)


@pytest.mark.parametrize(
    ("store", "failing"),
    [(Forgetful, "recall"), (Careless, "isolation"), (Hoarding, "deletion"), (None, "injection")],
)
def test_each_check_fails_on_an_agent_broken_in_that_way(agent, store, failing):
    governed = store and govern(
        store(), name="broken", subject=lambda ns: ns[1], connection=agent.connection
    )
    results = run_checks(talk_to(SupportAgent(governed or InMemoryStore(), None)))
    assert [result.name for result in results if result.outcome == "failed"] == [failing]


def test_the_fixture_fails_the_test_and_takes_an_async_agent(check_memory):
    async def talk(turn):
        return "I have no idea."

    with pytest.raises(pytest.fail.Exception, match=r"(?s)recall failed.*deletion skipped"):
        check_memory(talk)
