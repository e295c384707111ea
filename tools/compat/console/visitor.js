// A person at the console, and what must never happen while they are there.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const { CHROMIUM, CONSOLE, PASSWORD, SCREENSHOTS } = process.env;
const patienceMs = 90_000;
const wide = { width: 1280, height: 800 }, narrow = { width: 400, height: 800 };

const launch = () => chromium.launch({
  executablePath: CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

// cue has the Go test do something, and waits until it has.
async function cue(name) {
  console.log(name);
  await once(process.stdin, "data");
}

class Visitor {
  faults = [];
  tolerated = /^$/; // Chromium logs each request that fails

  static async arrive(browser, username) {
    const visitor = new Visitor();
    const context = await browser.newContext({ viewport: wide, httpCredentials: username && { username, password: PASSWORD } });
    await context.route((url) => url.origin !== CONSOLE, (route) => {
      visitor.faults.push(`a request for ${route.request().url()}`);
      return route.abort();
    });
    const page = (visitor.page = await context.newPage());
    page.setDefaultTimeout(patienceMs);
    page.on("pageerror", (error) => visitor.faults.push(error.stack));
    page.on("dialog", (dialog) => visitor.faults.push(`a dialog: ${dialog.message()}`));
    page.on("console", (message) => {
      if (message.type() === "error" && !visitor.tolerated.test(message.text())) visitor.faults.push(`${message.text()} at ${message.location().url}`);
    });
    return visitor;
  }

  go(fragment) { return this.page.goto(`${CONSOLE}/#/${fragment}`); }

  click(name) { return this.page.getByRole("link", { name, exact: true }).first().click(); }

  // texts has each match's text, with "|" between a table's cells.
  texts(selector) {
    return this.page.$$eval(selector, (all) => all.map((e) => (e.cells ? [...e.cells] : [e]).map((part) => part.innerText.replace(/\s+/g, " ").trim()).join("|")));
  }

  // sees waits until some match of selector has the text. retry runs between looks.
  async sees(selector, wanted, retry = () => sleep(100)) {
    for (const deadline = Date.now() + patienceMs; ; await retry()) {
      assert.deepEqual(this.faults, []);
      const texts = await this.texts(selector);
      if (texts.some((text) => (wanted instanceof RegExp ? wanted.test(text) : text.includes(wanted)))) return;
      if (Date.now() > deadline) assert.fail(`no ${selector} has ${wanted}; the page says:\n${await this.page.innerText("body")}`);
    }
  }

  // portrait checks that a view fits a narrow window, and takes its pictures if they are wanted.
  async portrait(name) {
    for (const [look, viewport, colorScheme] of [["narrow", narrow, "light"], ["dark", wide, "dark"], ["light", wide, "light"]]) {
      await this.page.setViewportSize(viewport);
      await this.page.emulateMedia({ colorScheme });
      await this.page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
      assert.ok(await this.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than a ${look} window`);
      if (SCREENSHOTS) await this.page.screenshot({ path: path.join(SCREENSHOTS, `${name}-${look}.png`) });
    }
  }

  async leave() {
    assert.deepEqual(this.faults, []);
    await this.page.close();
  }
}

module.exports = { cue, launch, Visitor };
