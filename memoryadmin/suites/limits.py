"""docs/suites.md states these."""

MAX_NAME = 80
MAX_CASES = 200  # in a suite
MAX_MESSAGES, MAX_MESSAGE = 100, 20_000
MAX_CONVERSATION = 100_000  # characters
MAX_FACTS, MAX_FACT = 50, 500  # in each of a case's two lists
MAX_MEMORIES, MAX_MEMORY = 1000, 50_000  # that an extractor returns for a case
MAX_STATEMENTS = 5000  # sentences, lines and fields in all the memories of a run
MAX_STATEMENT = 1000
MAX_ERROR = 1000
DETAILED_RUNS = 50  # of a suite. An older run keeps only its counts.
