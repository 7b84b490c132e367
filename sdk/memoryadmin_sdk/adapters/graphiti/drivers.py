"""Opens a Graphiti database from settings, and creates nothing in it."""

from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from graphiti_core.driver.driver import GraphDriver
from graphiti_core.driver.neo4j_driver import Neo4jDriver

from memoryadmin_sdk.files import existing_file
from memoryadmin_sdk.waiting import Loop

Opened = tuple[GraphDriver, Callable[[], object]]  # and how to close it


def opened(settings: dict[str, str]) -> Opened:
    if bool(settings["url"]) == bool(settings["path"]):
        raise ValueError("Give either a Neo4j URL or a Kuzu file.")
    return _neo4j(settings) if settings["url"] else _kuzu(existing_file(settings["path"]))


def _neo4j(settings: dict[str, str]) -> Opened:
    if urlsplit(settings["url"]).scheme not in ("bolt", "bolt+s", "bolt+ssc"):
        raise ValueError("Give a bolt:// URL. With neo4j://, the server picks the hosts to reach.")
    # Outside an event loop, the driver does not start building indexes.
    driver = Neo4jDriver(*(settings[name] for name in ("url", "user", "password", "database")))
    return driver, lambda: Loop().run(driver.close())


def _kuzu(path: str) -> Opened:
    import kuzu
    from graphiti_core.driver.kuzu_driver import KuzuDriver

    # Graphiti's driver would add its tables to any database.
    with closing(kuzu.Database(path, read_only=True)) as db, closing(kuzu.Connection(db)) as reader:
        if ["Episodic"] not in list(reader.execute("CALL SHOW_TABLES() RETURN name")):
            raise ValueError(f"{path} has none of Graphiti's tables.")
    driver = KuzuDriver(path)

    def close() -> None:
        driver.client.close()
        driver.db.close()

    return driver, close
