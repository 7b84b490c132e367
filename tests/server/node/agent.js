// Usage: node agent.js <http|proto> <user>. The exporter is set up by the environment alone.
const { ROOT_CONTEXT, trace } = require("@opentelemetry/api");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const [flavour, user] = process.argv.slice(2);
const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${flavour}`);

const provider = new BasicTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const tracer = provider.getTracer("shop");

const root = tracer.startSpan("invoke_agent", {
  attributes: { "gen_ai.operation.name": "invoke_agent", "user.id": user },
});
const attributes = {
  "gen_ai.operation.name": "upsert_memory",
  "gen_ai.memory.records": JSON.stringify([{ id: user, content: "Prefers café au lait ☕" }]),
};
tracer.startSpan("upsert_memory", { attributes }, trace.setSpan(ROOT_CONTEXT, root)).end();
root.end();

// A failed export rejects, which ends the process with an error.
provider.forceFlush().then(() => provider.shutdown());
