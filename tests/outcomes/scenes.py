from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_pb2

from tests.spans import Run, key_values

EVENT = "gen_ai.evaluation.result"
ADDRESS = "Lives at 12 Elm Street"


def turn(says="Send my parcel.", *, user="ann", hours_ago=1.0, recalls=False, **options):
    run = Run(user, days_ago=hours_ago / 24, **options)
    if recalls:
        run.memory("search_memory", [{"id": "home", "content": ADDRESS}])
    return run.chats(("user", says), answer="Done.")


def rate(key, run, name="thumbs", expect=(200, 201), **told):
    return key.post("outcomes", {"trace_id": run.trace_id.hex(), "name": name, **told}, expect)


def result(name, score=None, label=None, explanation=None):
    return key_values(
        {
            "gen_ai.evaluation.name": name,
            "gen_ai.evaluation.score.value": score,
            "gen_ai.evaluation.score.label": label,
            "gen_ai.evaluation.explanation": explanation,
        }
    )


def evaluated(run, *told, **more):
    """With an evaluation as an event of its last span."""
    run.spans[-1].events.add(name=EVENT, attributes=result(*told, **more))
    return run


def log(exporter, **record):
    records = [{"event_name": EVENT, **record}]
    logs = logs_pb2.ExportLogsServiceRequest(
        resource_logs=[{"scope_logs": [{"log_records": records}]}]
    )
    response = exporter.client.post("/v1/logs", logs.SerializeToString(), "application/x-protobuf")
    return logs_pb2.ExportLogsServiceResponse.FromString(response.content).partial_success


def outcomes(api, *columns, **query):
    return sorted(tuple(row[name] for name in columns) for row in api.list("outcomes", **query))
