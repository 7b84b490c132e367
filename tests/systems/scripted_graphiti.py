"""The real Graphiti on embedded Kuzu, with scripted models."""

import re
import warnings
import zlib

import kuzu
from graphiti_core import Graphiti
from graphiti_core.cross_encoder import CrossEncoderClient
from graphiti_core.driver.kuzu_driver import KuzuDriver
from graphiti_core.embedder import EmbedderClient
from graphiti_core.graph_queries import get_fulltext_indices
from graphiti_core.llm_client import LLMClient

TABLES = "Episodic", "Entity", "RelatesToNode_", "Community", "Saga"
ENDS = {"source_entity_name": "Customer", "target_entity_name": "Account"}


class Model(LLMClient):
    """An episode's text becomes one fact, which joins the customer and their account."""

    def __init__(self):
        super().__init__(None)
        self.prompts, self.summarises = [], True

    async def _generate_response(self, messages, response_model=None, *_, **__):
        self.prompts.append(prompt := messages[-1].content)
        if "summaries" in response_model.model_fields and not self.summarises:
            raise PermissionError("The model is out of credit.")
        answer = {name: [] for name in response_model.model_fields if not name.endswith("_at")}
        if "extracted_entities" in answer:
            answer["extracted_entities"] = [{"name": n, "entity_type_id": 0} for n in ENDS.values()]
        if "edges" in answer:
            said = re.search(r"<CURRENT.MESSAGES?>\s*(.*?)\s*</CURRENT", prompt, re.S)[1]
            answer["edges"] = [{"relation_type": "SAID", "fact": said, **ENDS}]
        return answer


class Embedder(EmbedderClient):
    """Every text is close to every other, and has a vector of its own."""

    async def create(self, input_data):
        return [1.0, zlib.crc32("".join(input_data).encode()) % 256 / 1024]

    async def create_batch(self, input_data_list):
        return [await self.create(text) for text in input_data_list]


class Ranker(CrossEncoderClient):
    async def rank(self, query, passages):
        return [(passage, 1.0) for passage in passages]


def graphiti_on(path=":memory:"):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        driver = KuzuDriver(str(path))
    # Graphiti needs both, and its Kuzu driver sets up neither.
    driver._database = ""
    for statement in get_fulltext_indices(driver.provider):
        query(driver, statement)
    return Graphiti(
        graph_driver=driver, llm_client=Model(), embedder=Embedder(), cross_encoder=Ranker()
    )


def query(driver, statement):
    with kuzu.Connection(driver.db) as connection:
        return list(connection.execute(statement))


def rows(graphiti, table):
    return [row for [row] in query(graphiti.driver, f"MATCH (n:{table}) RETURN n")]


def dump(graphiti):
    return [row for table in TABLES for row in rows(graphiti, table)]
