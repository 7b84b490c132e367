from opentelemetry.sdk.trace import TracerProvider


def request_of(api, type, subject, **more):
    return api.post("privacy-requests", {"type": type, "subject": subject, **more})["id"]


def request_deletion(api, subject, **more):
    return request_of(api, "deletion", subject, **more)


def settle(api, request, do, expect=200, **terms):
    return api.post(f"privacy-requests/{request}/settle", {"do": do, **terms}, expect)


def results(request):
    return {place["store"]: place["result"] for place in request["receipt"]["places"]}


def application_span(user, tenant=""):
    attributes = {"user.id": user, "memoryadmin.tenant": tenant}
    return (
        TracerProvider().get_tracer("app").start_as_current_span("request", attributes=attributes)
    )
