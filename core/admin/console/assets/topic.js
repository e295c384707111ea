import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, offset, plural, sentence, text } from "./format.js";
import { crumb, empty, figure, heading, none, notice, notices, pager, state, stats, table, tag } from "./parts.js";
import { records } from "./records.js";
import { to } from "./route.js";
import { archiveName, holdingColumns, topicTags } from "./topics.js";

function partitionState({ offline, holdings }) {
  if (offline) return [state("bad", "Offline"), h("span.cause", sentence(offline))];
  if (holdings.problem) return [state("warn", "Not known"), h("span.cause", sentence(holdings.problem))];
  return state("good", "Online");
}

function partitions(view, session) {
  const ifKnown = (cell) => (p) => (p.holdings.problem ? none() : cell(p));
  const index = (p) => (view.may_read ? h("a", { href: to(`topics/${view.topic.name}/records`, { partition: p.index }), title: "Show its records" }, p.index) : p.index);
  return [
    table([
      { label: "Partition", class: "num tight", cell: index },
      { label: "State", class: "prose", cell: partitionState },
      session.clustered && { label: "Broker", class: "num", cell: (p) => p.broker },
      { label: "Shard", class: "num", cell: ifKnown((p) => p.shard) },
      { label: "Start", class: "num", help: "The first offset that can be read", cell: ifKnown((p) => offset(p.start)) },
      { label: "End", class: "num", help: "The high watermark", cell: ifKnown((p) => offset(p.end)) },
      ...holdingColumns(view.buffered).map((column) => ({ ...column, sort: undefined })),
    ], view.partitions),
    pager(view.paging),
  ];
}

// gloss says a large number of bytes or milliseconds in units that people think in.
function gloss({ name, value }) {
  const n = Number(value);
  if (!Number.isSafeInteger(n)) return "";
  if (name.endsWith(".bytes") && n >= 1024) return text(bytes, n);
  const [ms, unit] = [[86_400_000, "day"], [3_600_000, "hour"], [60_000, "minute"], [1000, "second"]].find(([ms]) => n >= ms) ?? [];
  return name.endsWith(".ms") && unit ? plural(Math.round((n / ms) * 10) / 10, unit) : "";
}

function settings(rows) {
  const rank = (s) => (s.source === "topic" ? 0 : s.source === "default" ? 2 : 1);
  const sources = { topic: "This topic", broker: "This broker", cluster: "Cluster", file: "Configuration file" };
  return table([
    { label: "Setting", class: "top setting", cell: (s) => h("code", s.name.split(/(?<=\.)/).map((part) => [part, h("wbr")])) },
    { label: "Value", class: "top value", cell: (s) => (s.value === "" ? none("Empty") : [h("code", { class: s.source !== "default" && "set" }, s.value), " ", h("span.gloss", gloss(s))]) },
    { label: "Set by", class: "top source", cell: (s) => sources[s.source] ?? h("span.faint", "Default") },
    { label: "Meaning", class: "top prose about", cell: (s) => [s.inert && tag("", "no effect"), s.about] },
  ], rows.toSorted((a, b) => rank(a) - rank(b) || a.inert - b.inert));
}

const forbidden = (right) => h("div.card", empty("Not allowed", `This needs the right ${right} on the topic.`));

export function topic({ path: [, name, tab = ""], params, session }) {
  const route = `topics/${encodeURIComponent(name)}`, loadRecords = records(route, params);
  const content = async (view) => {
    if (tab === "records") return view.may_read ? loadRecords(view.topic) : forbidden("Read");
    if (tab === "settings") return view.may_settings ? settings(await get(`${route}/settings`)) : forbidden("DescribeConfigs");
    return partitions(view, session);
  };
  const load = async () => {
    const view = await get(route, { page: params.page }), t = view.topic;
    return [
      heading([crumb("Topics", "topics"), t.name], h("span.summary.tagged", topicTags(t))),
      notices(t.holdings.archive_problem && notice("warn", "The last attempt to archive failed", [sentence(t.holdings.archive_problem)])),
      stats(["Partitions", figure(count, t.partitions)], ...holdingColumns(view.buffered).map((c) => [c.label, c.cell(t), c.help]), ["Archive", archiveName(t.archive)]),
      h("nav.tabs.sub", [["Partitions", ""], ["Records", "records"], ["Settings", "settings"]].map(([label, key]) =>
        h("a", { href: to(key ? `${route}/${key}` : route), "aria-current": key === tab && "page" }, label))),
      h("div", { "data-key": tab }, await content(view)),
    ];
  };
  return { title: name, load };
}
