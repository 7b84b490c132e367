def usage(given, made, model="gpt-4o", **more):
    """The attributes of a model call. Each of `more` is named with `__` for a dot."""
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": given,
        "gen_ai.usage.output_tokens": made,
        **{name.replace("__", "."): value for name, value in more.items()},
    }


def tokens(rows):
    return {row["name"]: (row["input_tokens"], row["output_tokens"]) for row in rows}
