// The pieces that views share.
import { h } from "./dom.js";
import { count, plural, sentence, whole } from "./format.js";
import { changed, current, to } from "./route.js";

export const none = (why) => h("span.faint", { title: why }, "–");

export const unknown = (why) => h("span.unknown", { title: why && sentence(why) }, "unknown");

// figure gives each measure's units one width, so that the digits of a column line up.
export function figure(measure, n, prefix) {
  if (n === undefined) return [none(), measure !== count && [" ", h("span.unit", { class: measure.name })]];
  const [digits, unit] = measure(n);
  return [h("span", { class: n === 0 && !prefix && "faint" }, prefix, digits), unit && [" ", h("span.unit", { class: measure.name }, unit)]];
}

// amount shows a sum over partitions, which is a lower bound if some could not be measured.
export function amount(measure, { sum, known, unknown: missing }, why) {
  if (missing === 0) return figure(measure, known > 0 ? sum : undefined);
  if (known === 0) return unknown(why);
  return h("span.partial", { title: `Without ${plural(missing, "partition")}${why ? `: ${why}` : ""}` }, figure(measure, sum, "≥ "));
}

export const tag = (tone, label, title) => h("span.tag", { class: tone, title }, label);

export const state = (tone, label) => h("span.state", { class: tone }, label);

export function bar(share, tone) {
  return h("svg.bar", { class: tone, "aria-hidden": "true" }, h("rect", { width: `${(share * 100).toFixed(1)}%`, height: "100%" }));
}

export const topicLink = (name) => h("a.name", { href: to(`topics/${name}`), title: name }, name);

export function notice(tone, title, lines = []) {
  return h("div.notice", { class: tone }, h("strong", title), lines.map((line) => h("p", line)));
}

export const empty = (title, ...lines) => h("div.empty", h("strong", title), lines.map((line) => h("p", line)));

// notices is always there, so that what follows keeps its place, and its focus, when one appears.
export const notices = (...all) => h("div.notices", all);

export function outageNotices({ count: all, causes, silent }) {
  const lines = (causes ?? []).map((c) => [topicLink(c.topic), `, ${c.count === 1 ? `partition ${c.first}` : plural(c.count, "partition")}: ${c.reason}`]);
  const more = (causes ?? []).reduce((rest, c) => rest - c.count, all);
  if (more > 0) lines.push(`And ${whole(more)} more.`);
  return [
    all > 0 && notice("bad", `${plural(all, "partition")} ${all === 1 ? "is" : "are"} offline`, lines),
    silent?.length > 0 && notice("warn", "Some figures are missing", silent.map(sentence)),
  ];
}

export function stats(...all) {
  return h("dl.stats", all.filter(Boolean).map(([label, value, title]) => h("div", { title }, h("dt", label), h("dd", value))));
}

export const heading = (title, ...rest) => h("div.heading", h("h1", title), rest);

export const crumb = (label, path) => [h("a", { href: to(path) }, label), h("span.faint", " / ")];

// field is an input whose value is a parameter of the address.
export function field(param, attributes) {
  return h("input", { "data-param": param, value: current().params[param], autocomplete: "off", spellcheck: "false", ...attributes });
}

export const filter = (label) => field("filter", { type: "search", placeholder: label, "aria-label": label });

export const choices = (label, all) => h("nav.choices", { "aria-label": label }, all.map(([name, href, chosen]) => h("a", { href, "aria-current": chosen && "true" }, name)));

// A column is {label, cell(row)}, and may have class, help and sort: the parameter's value, or "" for the default order.
export function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const head = ({ label, sort, help, class: name }) => {
    const sorted = sort === (current().params.sort ?? "") && (sort ? "descending" : "ascending");
    return h("th", { class: name, title: help, scope: "col", "aria-sort": sorted }, sort === undefined ? label : h("a", { href: changed({ sort, page: "" }) }, label));
  };
  return h("div.card.scroll", h("table",
    h("thead", h("tr", shown.map(head))),
    h("tbody", rows.map((row) => h("tr", shown.map((column) => h("td", { class: column.class }, column.cell(row))))))));
}

export function pager({ page, per_page: size, total }, param = "page") {
  if (total <= size) return null;
  const last = Math.ceil(total / size) - 1;
  const step = (label, target) => h("a.button", { href: target !== page && changed({ [param]: target || "" }) }, label);
  return h("nav.pager", { "aria-label": "Pages" },
    h("span", `${whole(page * size + 1)}–${whole(Math.min((page + 1) * size, total))} of ${whole(total)}`),
    step("First", 0), step("Previous", Math.max(page - 1, 0)), step("Next", Math.min(page + 1, last)), step("Last", last));
}
