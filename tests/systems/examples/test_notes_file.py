from tests.systems.examples.story import Example, Story
from tests.systems.kit import needs

needs("openinference.instrumentation.openai")


def records(folder):
    return [(file.parent.name, file.read_text()) for file in folder.glob("notes/*/MEMORY.md")]


EXAMPLE = Example("notes_file", "A coding agent with a notes file", records)


def test_governed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).governed()


def test_observed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).observed()
