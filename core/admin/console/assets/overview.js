import { get } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { byteRate, count, duration, percent, plural, rate, sentence } from "./format.js";
import { bar, choices, figure, heading, notice, notices, outageNotices, state, stats, table } from "./parts.js";
import { changed } from "./route.js";

const spans = new Map([["1m", ["1 min", 60_000]], ["5m", ["5 min", 300_000]], ["15m", ["15 min", 900_000]], ["1h", ["1 hour", 3_600_000]]]);

const help = {
  written: "Bytes appended to this broker's logs",
  sent: "Bytes sent to Kafka clients",
  latency: "From the arrival of a Kafka Produce request to its answer",
  busy: "The share of time in which a shard works rather than waits. A shard is one thread on one core.",
  stall: "How long one turn of its loop holds a shard, while new requests wait",
};

const charts = [
  { title: "Throughput", measure: byteRate, least: 4096, series: [["bytes_in", "Written"], ["bytes_out", "Sent"]], help: `${help.written}. ${help.sent}.` },
  { title: "Produce latency", measure: duration, least: 0.001, series: [["p50", "p50"], ["p99", "p99"]], help: help.latency, silence: "No Produce request in this time" },
  { title: "Records and requests", measure: rate, least: 4, series: [["records", "Records"], ["requests", "Requests"]], help: "Records appended, and Kafka requests of every kind" },
  { title: "Shard load", measure: percent, least: 0.2, series: [["busy", "Mean"], ["busiest", "Busiest"]], help: help.busy },
];

const shardColumns = [
  { label: "Shard", class: "num tight", cell: (s) => s.index },
  { label: "Busy", class: "num tight", help: help.busy, cell: (s) => figure(percent, s.busy) },
  { label: "", class: "gauge", cell: (s) => bar(s.busy, s.busy > 0.85 && "warn") },
  { label: "Records", class: "num", cell: (s) => figure(rate, s.records) },
  { label: "Written", class: "num", help: help.written, cell: (s) => figure(byteRate, s.bytes_in) },
  { label: "Sent", class: "num", help: help.sent, cell: (s) => figure(byteRate, s.bytes_out) },
  { label: "Requests", class: "num", cell: (s) => figure(rate, s.requests) },
  { label: "Connections", class: "num", cell: (s) => figure(count, s.connections) },
  { label: "Produce p99", class: "num", help: help.latency, cell: (s) => figure(duration, s.p99) },
  { label: "Stall p99", class: "num", help: help.stall, cell: (s) => figure(duration, s.stall_p99) },
];

export const metadataNotice = (connected) => !connected && notice("bad", "This broker cannot reach etcd", ["What it shows of topics and brokers may be out of date."]);

function troubles(view) {
  const about = (test, one, several) => {
    const ids = view.brokers.filter(test).map((b) => b.node_id);
    return ids.length > 0 && notice("bad", ids.length === 1 ? `Broker ${ids[0]} ${one}` : `Brokers ${ids.join(", ")} ${several ?? one}`);
  };
  return [
    metadataNotice(view.connected),
    about((b) => !b.live, "is gone", "are gone"),
    about((b) => b.buffer_down, "cannot reach the write buffer"),
    ...outageNotices(view.outage),
    view.unsettled > 0 && notice("warn", `${plural(view.unsettled, "partition")} being opened or moved`),
  ].filter(Boolean);
}

function welcome(broker) {
  return notice("info", "There are no topics yet", [
    ["Point any Kafka client at ", h("code", broker.kafka_addr), ", or make a topic with ", h("code", "penstock topic create orders"), "."],
  ]);
}

function activity({ total, shards, now_ms: nowMs }, points, spanMs) {
  const now = shards ? total : {}, toMs = points.at(-1)?.time_ms ?? nowMs, fromMs = toMs - spanMs;
  const range = { points: points.filter((point) => point.time_ms >= fromMs), fromMs, toMs };
  return [
    stats(
      ["Records", figure(rate, now.records)], ["Written", figure(byteRate, now.bytes_in), help.written], ["Sent", figure(byteRate, now.bytes_out), help.sent],
      ["Produce p50", figure(duration, now.p50), help.latency], ["Produce p99", figure(duration, now.p99), help.latency], ["Connections", figure(count, now.connections)]),
    h("div.charts", charts.map((plot) => chart({ silence: "Waiting for the first sample", ...plot, ...range }))),
    shards && table(shardColumns, shards.map((load, index) => ({ ...load, index }))),
  ];
}

export function overview({ params, session }) {
  const node = params.broker ?? String(session.node_id);
  let points = [];
  const load = async () => {
    const view = await get("overview", { broker: node, after_ms: points.at(-1)?.time_ms });
    points = points.concat(view.activity.points ?? []).filter((point) => point.time_ms >= view.activity.now_ms - spans.get("1h")[1]);
    const young = (points[0]?.time_ms ?? Infinity) > view.activity.now_ms - spans.get("1m")[1];
    const span = spans.has(params.span) ? params.span : young ? "1m" : "5m";
    const wrong = troubles(view), live = view.brokers.filter((b) => b.live), self = live.find((b) => b.node_id === session.node_id);
    return [
      heading(session.clustered ? `Broker ${node}` : "Overview",
        h("span.summary", wrong.length === 0 && view.partitions > 0 && state("good", "All partitions online"),
          [session.clustered && plural(live.length, "live broker"), plural(view.topics, "topic"), plural(view.partitions, "partition")].filter(Boolean).join(" · ")),
        session.clustered && choices("Broker", live.map(({ node_id: id }) => [`Broker ${id}`, changed({ broker: id }), String(id) === node])),
        choices("Time span", [...spans].map(([key, [label]]) => [label, changed({ span: key }), key === span]))),
      notices(wrong, view.user_topics === 0 && self && welcome(self), view.problem && notice("warn", "No figures for this broker", [sentence(view.problem)])),
      !view.problem && activity(view.activity, points, spans.get(span)[1]),
    ];
  };
  return { title: "Overview", load };
}
