import { get, Refused } from "./api.js";
import { h, oneLine } from "./dom.js";
import { bytes, clock, hexDump, indentJSON, offset, plural, sentence, text, timestamp, whole, zone } from "./format.js";
import { empty, field, figure, notice, notices, tag } from "./parts.js";
import { changed } from "./route.js";

const previewLength = 240;

function preview(f, length = previewLength) {
  if (f.kind === "null" || f.bytes === 0) return h("span.faint", f.kind === "null" ? "null" : "empty");
  const start = f.text.slice(0, length), more = (f.shown_bytes < f.bytes || start !== f.text) && "…";
  return f.kind === "binary" ? [h("span.faint", "hex "), start.replace(/..(?!$)/g, "$& "), more] : [oneLine(start), more];
}

function inFull(label, f) {
  if (f.bytes === 0) return [h("dt", label), h("dd", preview(f))];
  const format = { json: indentJSON, binary: hexDump }[f.kind] ?? String;
  const cut = f.shown_bytes < f.bytes && tag("warn", `cut to ${text(bytes, f.shown_bytes)}`);
  return [h("dt", label, " ", h("small", `${f.kind === "json" ? "JSON" : f.kind} · ${text(bytes, f.bytes)}`), " ", cut), h("dd", h("pre", { class: f.kind }, format(f.text)))];
}

function row(r) {
  const headers = (r.headers ?? []).map(({ key, value }) => h("div", h("b", preview(key, Infinity)), ": ", preview(value, Infinity)));
  return h("details.record", { "data-key": `${r.partition}/${r.offset}` },
    h("summary",
      h("span.time", timestamp(r.timestamp_ms)), h("span.num", r.partition), h("span.num", offset(r.offset)),
      h("code.key", preview(r.key)), h("code.value", preview(r.value)), h("span.num.size", figure(bytes, r.key.bytes + r.value.bytes))),
    h("dl", inFull("Key", r.key), inFull("Value", r.value),
      headers.length > 0 && [h("dt", "Headers"), h("dd", h("pre", headers, r.more_headers > 0 && h("span.faint", `and ${whole(r.more_headers)} more`)))],
      !r.local && [h("dt", "Read from"), h("dd", "History: the store or the write buffer")]));
}

function list(view, params) {
  if (view.records) {
    return [
      h("div.record-head", h("span.time", `Time (${zone()})`), h("span.num", "Partition"), h("span.num", "Offset"), h("span.key", "Key"), h("span.value", "Value"), h("span.num.size", "Size")),
      view.records.map(row),
    ];
  }
  if (view.problems) return empty("No records could be read");
  if (view.older) return empty("No committed records among the last offsets", "Go on with Older.");
  return params.before ? empty("No records before that offset") : empty("No records yet", "Produce some, and press Refresh.");
}

function render(view, topic, params) {
  const single = params.partition !== undefined || topic.partitions === 1;
  return [
    h("div.toolbar",
      h("label", "Partition", field("partition", { type: "number", min: 0, max: topic.partitions - 1, placeholder: "all" })),
      single && h("label", "Before offset", field("before", { type: "number", min: 0, placeholder: "end", class: "long" })),
      h("span.summary", `Committed records as of ${clock(view.fetchedMs)}, newest first`),
      single && h("a.button", { href: params.before && changed({ before: "" }) }, "Newest"),
      single && h("a.button", { href: view.older && changed({ before: view.older }) }, "Older"),
      h("button.button", { "data-reload": true }, "Refresh")),
    notices(
      view.problems && notice("warn", "Some records could not be read", view.problems.map(sentence)),
      view.unread > 0 && notice("info", `These are from the first ${view.read} of ${whole(view.read + view.unread)} partitions that have records`, ["Enter a partition's number to see another."]),
      view.uncommitted > 0 && notice("info", `${plural(view.uncommitted, "offset")} behind an open transaction, and not shown`)),
    h("div.card", list(view, params)),
  ];
}

// records reads once, not at each poll: the list must hold still, and history costs money to read.
export function records(route, params) {
  let view;
  const refused = (error) => (error instanceof Refused && error.status === 400 ? { problems: [error.message] } : Promise.reject(error));
  return async (topic) => {
    view ??= { ...(await get(`${route}/records`, params).catch(refused)), fetchedMs: Date.now() };
    return render(view, topic, params);
  };
}
