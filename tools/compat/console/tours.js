// Usage: node tours.js TOUR. The scenes are in scene_test.go.
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const { cue, launch, Visitor } = require("./visitor.js");

const hostileAsText = String.raw`<img src=//outside.invalid/x onerror=alert(1)>\x1b[31m\u202e/../?#&`;

// A click abandons the load before it, so each waits twice as long as the last, for a slow machine's sake.
function refresh(v) {
  let pauseMs = 250;
  return async () => {
    await v.page.getByRole("button", { name: "Refresh" }).click();
    await sleep((pauseMs *= 2));
  };
}

async function emptyBroker(v) {
  const policy = (await v.go("")).headers()["content-security-policy"];
  assert.match(policy, /^default-src 'none'; script-src 'self';/);
  await v.sees(".notice", "There are no topics yet");
  await v.portrait("empty");
  await v.click("Topics");
  await v.sees(".empty", "No topics yet");
  await v.click("Groups");
  await v.sees(".empty", "No groups yet");
}

async function topics(v) {
  await v.click("Topics");
  await v.sees("tr", /^orders\|4\|400\|[\d.]+ KiB\|0 B\|[\d.]+ KiB\|Parquet$/);
  await v.sees("tr", /^oddities\|1\|8\|[\d.]+ KiB\|0 B\|[\d.]+ KiB\|Flat$/);
  await v.portrait("topics");
  await v.click("Next");
  await v.sees(".pager", "51–66 of 66");
  await v.click("Partitions");
  await v.sees("tbody tr:first-child", /^telemetry\|120\|/);
  await v.page.getByRole("searchbox").pressSequentially("ORD", { delay: 250 }); // slowly, so that it must keep the focus
  await v.sees(".summary", /^1 topic$/);
  await v.click("orders");
  await v.sees("tr", /^3\|Online\|[01]\|0\|100\|100\|/);
  await v.portrait("topic");
  await v.click("Settings");
  await v.sees("tr", /^retention.ms\|86400000 1 day\|This topic\|/);
  await v.portrait("settings");
  await v.go("topics/telemetry?page=9");
  await v.sees(".pager", "101–120 of 120");
}

async function records(v) {
  await v.go("topics/orders/records");
  await v.sees(".record:first-of-type", " 3 99 order-399 ");
  assert.deepEqual(await v.texts("code.key"), Array.from({ length: 25 }, (_, i) => `order-${399 - i}`));
  await v.page.locator("summary").nth(1).click();
  assert.match(await v.page.innerText("details[open] pre.json"), /^\{\n {2}"id": 9007199254740993,\n {2}"customer": "c-86",\n {2}"items": \[\n {4}\{\n/);
  await v.sees("details[open] pre", "source: checkout");
  await v.portrait("records");
  await v.page.getByLabel("Partition").fill("1");
  await v.click("Older");
  await v.sees(".record:first-of-type", " 1 74 order-297 ");

  await v.go("topics/oddities/records");
  await v.sees("code.key", "committed", refresh(v));
  assert.deepEqual(await v.texts("code.key"), ["committed", "large", "tombstone", "binary", hostileAsText]);
  for (const row of await v.page.locator("summary").all()) await row.click();
  await v.sees("pre.binary", "0000 00 00 00 00 07 0c 50 65 6e 73 74 6f 63 6b ff fe ······Penstock··");
  await v.sees("dt", "Value JSON · 195 KiB cut to 8.00 KiB");
  await v.sees("pre", `${hostileAsText}: ${hostileAsText}`);
  assert.equal(await v.page.locator("main img").count(), 0);
  await v.portrait("oddities");
}

async function groups(v) {
  await v.click("Groups");
  await v.sees("tr", /^billing\|Empty\|0\|240\|.* ago\|orders\|Classic$/);
  await v.sees("tr", /^analytics\|Stable\|1\|[\d,]+\|.* ago\|clicks\|Classic$/);
  await v.portrait("groups");
  await v.page.getByRole("searchbox").fill("report");
  await v.sees(".summary", "60 groups");
  await v.click("Lag");
  await v.sees("tbody tr:first-child", /^report-59\|Empty\|0\|59\|/);
  await v.click("Groups");
  await v.click(hostileAsText);
  await v.sees("h1", `Groups / ${hostileAsText}`);
  await v.sees("tr", /^oddities\|0\|1\|8\|7\|/);
  for (const [id, protocol] of [["analytics", "Classic"], ["search-indexer", "Consumer"]]) {
    await v.go(`group?group=${id}`);
    await v.sees("tr", new RegExp(String.raw`\|${id}-1\|127.0.0.1\|6\|[\d,]+$`));
    await v.sees(".stats", `Protocol ${protocol}`);
  }
  await v.portrait("group");
}

async function activity(v) {
  await v.click("Brokers");
  await v.sees("tr", /^\d+\|Live\|127.0.0.1:\d+\|127.0.0.1:\d+\|291\|2\|[\d.]+ %\|/);
  await v.portrait("brokers");
  await v.click("Overview");
  await v.sees(".summary", "All partitions online");
  await v.sees(".stats", /Records [1-9][\d,]* \/s Written [\d.]+ [KM]iB\/s .* Produce p99 [\d.]+ [µm]?s/);
  await v.sees(".legend", /Mean [\d.]+ %/);
  assert.equal((await v.texts("tbody tr")).length, 2);
  await v.page.locator("time-chart path[d*='L']").first().waitFor({ state: "attached" });
  await v.portrait("overview");
  await v.page.locator("time-chart").first().hover();
  await v.sees(".legend", /^Throughput \d\d:\d\d:\d\d /);
}

async function failures(v) {
  v.tolerated = /^Failed to load resource/;
  await v.go("topics/absent");
  await v.sees(".empty", 'There is no topic "absent".');
  await v.go("topics/orders/records?partition=4");
  await v.sees(".notice", "Partition must be a whole number from 0 to 3");
  await v.go("topics");
  await v.sees("tr", "orders");
  await cue("kill");
  await v.sees("#alert", /The broker does not answer\. What you see is from \d\d:/);
  await v.sees("main.stale tr", "orders");
  await v.portrait("lost");
  await cue("restart");
  await v.sees("main:not(.stale) tr", /^orders\|4\|400\|/);
}

async function single(browser) {
  const v = await Visitor.arrive(browser);
  await emptyBroker(v);
  await cue("fill");
  for (const stage of [topics, records, groups, activity, failures]) await stage(v);
  await v.leave();
}

async function logins(browser) {
  assert.equal((await fetch(process.env.CONSOLE)).status, 401);

  const root = await Visitor.arrive(browser, "root");
  await root.go("");
  await root.sees("#bar", "Overview Topics Groups Brokers root");
  await root.go("topics/orders/records");
  await root.sees("code.key", "order-399");
  await root.go("group?group=billing");
  await root.sees(".stats", "Lag 248");
  await root.leave();

  const clerk = await Visitor.arrive(browser, "clerk");
  await clerk.go("");
  await clerk.sees("#bar", "Penstock Topics Groups clerk");
  await clerk.sees(".summary", /^1 topic$/);
  await clerk.click("orders");
  await clerk.sees("h1", "Topics / orders");
  await clerk.click("Records");
  await clerk.sees(".empty", "This needs the right Read on the topic.");
  await clerk.click("Groups");
  await clerk.sees(".summary", /^1 group$/);
  await clerk.click("billing");
  await clerk.sees(".stats", "Lag 240");
  assert.doesNotMatch(await clerk.page.innerText("main"), /oddities/);
  clerk.tolerated = /status of 403/;
  await clerk.go("brokers");
  await clerk.sees(".empty", /^Not allowed The user "clerk" lacks describe on the cluster/i);
  await clerk.leave();
}

async function cluster(browser) {
  const v = await Visitor.arrive(browser);
  await v.go("topics/orders");
  await v.sees("tbody", /^0 Online 1 .* 1 Online 2 .* 2 Online 1 .* 3 Online 2 /);
  await cue("fill");
  await v.sees("tbody", /^0 Online 1 .* 1 Online 2 0 0 100 100 .* 2 Online 1 .* 3 Online 2 0 0 100 100 /);
  await v.sees(".stats", /Records 400 .* Write buffer [1-9]/);
  await cue("archive");
  await v.sees(".stats", /Records 400 Local 0 B .* Store [\d.]+ KiB Archive lag 0 B/);
  await v.portrait("cluster-topic");
  await v.go("topics/orders/records?partition=3");
  await v.sees(".record:first-of-type", " 3 99 order-399 ", refresh(v));
  await v.page.locator("summary").first().click();
  await v.sees("details[open] dd", "History");
  await v.click("Groups");
  await v.sees("tr", /^billing\|Empty\|0\|240\|/);
  await v.click("Brokers");
  await v.sees("tr", /^2\|Live\|.*\|1\|[\d.]+ %\|/);
  await v.click("2");
  await v.sees("h1", "Broker 2");
  await v.sees("tbody tr", /^0\|[\d.]+ %\|/);

  await v.go("topics");
  await cue("break");
  await v.sees("tr", /^orders 2 offline\|4\|≥ 200\|/);
  await v.sees(".notice", /partitions are offline orders, (2 partitions|partition 1): \w/);
  await v.portrait("cluster-offline");
  await v.click("orders");
  await v.sees("tr", /^1\|Offline ?\w.*\|–\|–\|–\|unknown\|unknown\|/);
  await v.portrait("cluster-offline-topic");
  await v.click("Groups");
  await v.sees(".notice", "Some groups may be missing");
  await v.click("Overview");
  await v.sees(".notice", "Broker 2 is gone");
  await v.portrait("cluster-overview");
  await v.leave();
}

async function main() {
  const browser = await launch();
  try {
    await { single, logins, cluster }[process.argv[2]](browser);
  } finally {
    await browser.close();
    process.stdin.destroy();
  }
}

main();
