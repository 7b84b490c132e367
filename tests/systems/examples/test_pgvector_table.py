import psycopg
import pytest

from tests.systems.databases import pgvector_database
from tests.systems.examples.story import Example, Story
from tests.systems.kit import needs

needs("pgvector", "openinference.instrumentation.openai")
pytestmark = pytest.mark.slow


@pytest.fixture
def story(server, tmp_path):
    with pgvector_database() as url:

        def records(_):
            with psycopg.connect(url) as db:
                query = "SELECT user_id, content FROM memories WHERE embedding IS NOT NULL"
                return db.execute(query).fetchall()

        variables = {"SHOP_DATABASE_URL": url.replace("postgresql:", "postgresql+psycopg:")}
        example = Example("pgvector_table", "A pgvector table", records, environment=variables)
        yield Story(example, server, tmp_path)


def test_governed(story):
    story.governed()


def test_observed(story):
    story.observed()
