import { get } from "./api.js";
import { h } from "./dom.js";
import { byteRate, bytes, count, duration, percent, sentence } from "./format.js";
import { metadataNotice } from "./overview.js";
import { bar, figure, heading, none, notice, notices, state, table, tag } from "./parts.js";
import { to } from "./route.js";

function brokerState(b) {
  if (!b.live) return state("bad", "Gone");
  if (b.problem) return state("warn", "Not answering");
  if (b.buffer_down) return state("bad", "No write buffer");
  return b.draining ? state("warn", "Starting or draining") : state("good", "Live");
}

const used = (d) => 1 - d.usable_bytes / d.total_bytes;

const ifSound = (cell) => (d) => (d.problem || d.total_bytes === 0 ? none() : cell(d));

const driveColumns = [
  { label: "Broker", class: "num tight", cell: (d) => d.broker },
  { label: "Path", class: "prose path", cell: (d) => [h("code", d.path), d.problem && [tag("bad", "failed"), h("span.cause", sentence(d.problem))]] },
  { label: "Size", class: "num", cell: ifSound((d) => figure(bytes, d.total_bytes)) },
  { label: "Free", class: "num", cell: ifSound((d) => figure(bytes, d.usable_bytes)) },
  { label: "Used", class: "num", help: "Of the whole file system, by anyone", cell: ifSound((d) => figure(percent, used(d))) },
  { label: "", class: "gauge", cell: ifSound((d) => bar(used(d), used(d) > 0.9 && "warn")) },
];

export function brokers({ session }) {
  const columns = [
    { label: "Broker", class: "num tight", cell: (b) => (b.live ? h("a", { href: to("", { broker: b.node_id }), title: "Show its charts" }, b.node_id) : b.node_id) },
    { label: "State", cell: (b) => h("div.tagged", brokerState(b), session.clustered && b.node_id === session.node_id && tag("", "this one")) },
    { label: "Kafka", cell: (b) => b.kafka_addr ?? none() },
    { label: "Admin", cell: (b) => b.admin_addr ?? none() },
    { label: "Partitions", class: "num", cell: (b) => figure(count, b.partitions) },
    { label: "Shards", class: "num", cell: (b) => figure(count, b.shards) },
    { label: "Busy", class: "num", help: "The mean of its shards", cell: (b) => figure(percent, b.load?.busy) },
    { label: "Written", class: "num", cell: (b) => figure(byteRate, b.load?.bytes_in) },
    { label: "Sent", class: "num", cell: (b) => figure(byteRate, b.load?.bytes_out) },
    { label: "Produce p99", class: "num", cell: (b) => figure(duration, b.load?.p99) },
    { label: "Connections", class: "num", cell: (b) => figure(count, b.load?.connections) },
  ];
  const load = async () => {
    const view = await get("brokers"), problems = view.brokers.filter((b) => b.problem).map((b) => sentence(b.problem));
    return [
      heading("Brokers", h("span.summary", "Cluster ", h("code", session.cluster_id))),
      notices(metadataNotice(view.connected), problems.length > 0 && notice("warn", "Some figures are missing", problems)),
      table(columns, view.brokers),
      h("section", h("h2", "Log directories"), table(driveColumns, view.brokers.flatMap((b) => (b.drives ?? []).map((d) => ({ ...d, broker: b.node_id }))))),
    ];
  };
  return { title: "Brokers", load };
}
