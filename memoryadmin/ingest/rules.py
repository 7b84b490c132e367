"""Loads what a project has said about how to read its spans."""

from functools import lru_cache

from memoryadmin.accounts.models import Project
from memoryadmin.ingest.models import ToolMapping
from memoryadmin.ingest.reading import Grouping, Reader
from memoryadmin.ingest.tools.shape import Shape
from memoryadmin.ledger.masking import Masker, own_pattern
from memoryadmin.ledger.words import Op


def reader_of(project: Project) -> Reader:
    patterns = project.store_patterns.order_by("pk")
    return Reader(
        shapes={mapping.tool: shape_of(mapping) for mapping in project.tool_mappings.all()},
        groupings=[Grouping.of(p.pattern, p.store, p.names_subject) for p in patterns],
    )


def shape_of(mapping: ToolMapping) -> Shape:
    op = None if mapping.does == ToolMapping.Does.NOTHING else Op(mapping.does)
    return Shape(op, mapping.content_path, mapping.id_path, mapping.hits_path)


def masker_of(project: Project) -> Masker:
    return _masker(tuple(project.mask_patterns.order_by("pk").values_list("label", "regex")))


@lru_cache(maxsize=64)
def _masker(patterns: tuple[tuple[str, str], ...]) -> Masker:
    return Masker(own_pattern(label, regex) for label, regex in patterns)
