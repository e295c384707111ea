import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, plural, whole } from "./format.js";
import { amount, empty, figure, filter, heading, notices, outageNotices, pager, table, tag, topicLink } from "./parts.js";

export const archiveName = (kind) => (kind ? kind[0] + kind.slice(1).toLowerCase() : "Off");

// holdingColumns are what topics and partitions both have.
export function holdingColumns(buffered) {
  const column = (label, sort, key, measure, help) => ({ label, sort, help, class: "num", cell: ({ holdings }) => amount(measure, holdings[key], holdings.problem) });
  return [
    column("Records", "offsets", "offsets", count, "Offsets from start to end. Compaction and transactions leave fewer records than that."),
    column("Local", "local", "local_bytes", bytes, "On the owning broker's disk"),
    buffered && column("Write buffer", "buffer", "buffer_bytes", bytes, "In Valkey"),
    column("Store", "stored", "stored_bytes", bytes, "In exported segments and archives"),
    column("Archive lag", "lag", "lag_bytes", bytes, "What no completed archive holds yet"),
  ].filter(Boolean);
}

export const topicTags = (t) => [
  t.offline > 0 && tag("bad", `${whole(t.offline)} offline`),
  t.holdings.archive_problem && tag("warn", "archive failing", t.holdings.archive_problem),
  t.internal && tag("", "internal", "Kept by the broker for groups or transactions"),
  t.compacted && tag("", "compacted"),
];

function nothing(wanted, session) {
  if (wanted) return empty("No topic matches the filter");
  if (session.user) return empty("No topics to show", `There are none that ${session.user} may describe.`);
  return empty("No topics yet", ["Make one with ", h("code", "penstock topic create orders"), ", or with any Kafka client."]);
}

export function topics({ params, session }) {
  const load = async () => {
    const view = await get("topics", params);
    return [
      heading("Topics", h("span.summary", plural(view.paging.total, "topic")), filter("Filter topics")),
      notices(outageNotices(view.outage)),
      view.paging.total === 0 ? h("div.card", nothing(params.filter, session)) : table([
        { label: "Topic", sort: "", class: "wide", cell: (t) => h("div.tagged", topicLink(t.name), topicTags(t)) },
        { label: "Partitions", sort: "partitions", class: "num", cell: (t) => figure(count, t.partitions) },
        ...holdingColumns(view.buffered),
        { label: "Archive", help: "The format of new archives", cell: (t) => archiveName(t.archive) },
      ], view.topics),
      pager(view.paging),
    ];
  };
  return { title: "Topics", load };
}
