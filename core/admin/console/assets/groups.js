import { get } from "./api.js";
import { h, oneLine } from "./dom.js";
import { ago, count, offset, plural, sentence, timestamp, whole } from "./format.js";
import { amount, crumb, empty, figure, filter, heading, none, notice, notices, pager, state, stats, table, tag, topicLink, unknown } from "./parts.js";
import { to } from "./route.js";

const lagHelp = "Offsets between the group's commits and the ends of the logs";

const name = (id) => h("span.name", { title: oneLine(id) }, oneLine(id));

const groupState = (g) => state({ Stable: "good", Empty: "idle" }[g.state] ?? "warn", g.state.replace(/(?<=.)[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`));

const protocol = (g) => (g.type === "consumer" ? "Consumer" : ["", "consumer"].includes(g.protocol_type) ? "Classic" : name(`Classic (${g.protocol_type})`));

const lastCommit = ({ commit_ms: ms }) => (ms ? h("span", { title: timestamp(ms) }, ago(ms)) : none());

function nothing(view, wanted, session) {
  if (view.problems) return empty("No groups to show");
  if (wanted) return empty("No group matches the filter");
  if (session.user) return empty("No groups to show", `There are none that ${session.user} may describe.`);
  return empty("No groups yet", "One appears here when a consumer with a group id joins, or commits an offset.");
}

export function groups({ params, session }) {
  const columns = [
    { label: "Group", sort: "", class: "wide", cell: (g) => h("a", { href: to("group", { group: g.id }) }, name(g.id || "(no name)")) },
    { label: "State", cell: groupState },
    { label: "Members", sort: "members", class: "num", cell: (g) => figure(count, g.members) },
    { label: "Lag", sort: "lag", class: "num", help: lagHelp, cell: (g) => amount(count, g.lag, g.problem) },
    { label: "Last commit", class: "num", cell: lastCommit },
    { label: "Topics", class: "wide", cell: (g) => h("div.tagged", (g.topics ?? []).map(topicLink), g.more_topics > 0 && tag("", `+${whole(g.more_topics)}`)) },
    { label: "Protocol", cell: protocol },
    session.clustered && { label: "Coordinator", class: "num", cell: (g) => g.coordinator },
  ];
  const load = async () => {
    const view = await get("groups", params);
    return [
      heading("Groups", h("span.summary", view.problems && "At least ", plural(view.paging.total, "group")), filter("Filter groups")),
      notices(
        view.problems && notice("warn", "Some groups may be missing", view.problems.map(sentence)),
        view.unsorted && notice("info", "These groups have too many offsets to sort by lag", ["They are in order of name. Narrow them down with the filter."])),
      view.paging.total === 0 ? h("div.card", nothing(view, params.filter, session)) : table(columns, view.groups),
      pager(view.paging),
    ];
  };
  return { title: "Groups", load };
}

const positionColumns = [
  { label: "Topic", class: "wide", cell: (p) => h("div.tagged", topicLink(p.topic), p.expired && tag("warn", "before the start", "The log no longer has the committed offset")) },
  { label: "Partition", class: "num", cell: (p) => p.partition },
  { label: "Committed", class: "num", cell: (p) => (p.committed === "-1" ? none("Nothing is committed") : offset(p.committed)) },
  { label: "End", class: "num", cell: (p) => (p.end === "-1" ? unknown(p.problem) : offset(p.end)) },
  { label: "Lag", class: "num", help: lagHelp, cell: (p) => amount(count, p.lag, p.problem) },
  { label: "Last commit", class: "num", cell: lastCommit },
  { label: "Member", class: "wide", cell: (p) => (p.member ? name(p.member) : none("No member has it")) },
];

const memberColumns = [
  { label: "Member", class: "wide", cell: (m) => h("div.tagged", name(m.id), m.instance_id && tag("", name(`static: ${m.instance_id}`))) },
  { label: "Client", cell: (m) => name(m.client_id) },
  { label: "Host", cell: (m) => m.host.replace(/^\//, "") },
  { label: "Partitions", class: "num", cell: (m) => figure(count, m.partitions) },
  { label: "Lag", class: "num", help: lagHelp, cell: (m) => amount(count, m.lag) },
];

export function group({ params, session }) {
  const load = async () => {
    const view = await get("group", params), g = view.group;
    return [
      heading([crumb("Groups", "groups"), oneLine(g.id)]),
      notices(g.problem && notice("warn", "Some of the lag is not known", [sentence(g.problem)])),
      stats(["State", groupState(g)], ["Members", figure(count, g.members)], ["Lag", amount(count, g.lag, g.problem), lagHelp],
        ["Last commit", lastCommit(g)], ["Protocol", protocol(g)], session.clustered && ["Coordinator", `Broker ${g.coordinator}`]),
      h("section", h("h2", "Members"),
        view.members ? table(memberColumns, view.members) : h("div.card", empty("No consumer is running")), pager(view.members_paging, "members_page")),
      h("section", h("h2", "Partitions, most lag first"),
        view.positions ? table(positionColumns, view.positions) : h("div.card", empty("Nothing is committed or assigned")), pager(view.paging)),
    ];
  };
  return { title: oneLine(params.group ?? "Group"), load };
}
