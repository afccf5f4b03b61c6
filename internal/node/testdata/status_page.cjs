// Uses the status page in Chromium, on the servers of TestInteropStatusPage.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const setup = JSON.parse(process.argv[2]);
const escaped = setup.hostile.replace("\u202e", "\\u{202e}").replace("\x1b", "\\u{1b}");
const started = Date.now();
const faults = [];

async function visit(browser, address) {
  const context = await browser.newContext({ viewport: { width: 1200, height: 800 }, permissions: ["clipboard-read", "clipboard-write"] });
  const page = await context.newPage();
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("console", (m) => m.type() === "error" && !m.text().startsWith("Failed to load") && faults.push(m.text()));
  page.on("request", (r) => new URL(r.url()).host !== new URL(address).host && faults.push(`a request for ${r.url()}`));
  await page.goto(address);
  return page;
}

const section = (page, name) => page.getByRole("region", { name, exact: true });
const row = (page, name) => page.locator(`.tables tr[data-key="${name}"]`);
const focused = (page) => page.evaluate(() => document.activeElement.textContent);

async function sees(place, text) {
  try {
    await place.filter({ hasText: text }).first().waitFor();
  } catch (error) {
    throw new Error(`never saw ${text} in:\n${await place.page().locator("body").innerText()}`, { cause: error });
  }
}

async function shoot(page, name, options) {
  if (setup.screenshots) await page.screenshot({ path: `${setup.screenshots}/${name}.png`, fullPage: true, ...options });
}

async function open(page, table) {
  await page.evaluate((name) => (location.hash = new URLSearchParams({ table: name })), table);
  await sees(page.locator("h1"), table);
}

async function fitsAPhone(page, name) {
  await page.setViewportSize({ width: 360, height: 740 });
  await shoot(page, name);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  await page.setViewportSize({ width: 1200, height: 800 });
}

async function verdicts(page) {
  const wanted = {
    audit: "Retrying", payments: "Parked", sensors: "Everything rejected", webhooks: "Batches refused", invoices: "Paused",
    ledger: "In an open transaction", signups: "Nothing received", clicks: "Committing", orders: "Committing",
  };
  for (const [name, title] of Object.entries(wanted)) await sees(row(page, name), title);
  assert.deepEqual(await page.locator(".tables td:first-child").allTextContents(), Object.keys(wanted));
  assert.equal(await page.title(), "5 of 9 tables need attention · Lakeward");
  await sees(row(page, "invoices").locator("[data-label=Oldest]"), /\d m?s/);
  for (const client of [/checkout.*Kafka/, /kiosk.*MQTT/, /Go-http-client.*HTTP/, escaped]) await sees(section(page, "Streams by client").locator("tr"), client);
  await sees(section(page, "Budgets"), /WAL backlog.* of 16 GiB/);
  await fitsAPhone(page, "phone");
}

async function keyboard(page) {
  await page.keyboard.press("/");
  await page.keyboard.type("orde");
  await row(page, "audit").waitFor({ state: "detached" });
  await page.keyboard.press("Tab");
  await page.waitForResponse(/status\/data/);
  assert.equal(await focused(page), "orders");
  await page.keyboard.press("Enter");
  await sees(page.locator("h1:focus"), "orders");
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowLeft");
  await sees(section(page, "Throughput").locator(".legend"), "5 s ago");
  await page.keyboard.press("Escape");
  await sees(page.locator("a:focus"), "orders");
  await page.getByRole("searchbox").fill("");
}

async function details(page) {
  await open(page, "orders");
  await sees(section(page, "Throughput"), /Received \d.*Committed \d/);
  await sees(section(page, "Commit lag"), /Longest wait [1-9]/);
  await sees(section(page, "Schema"), /customer\s*struct\s*name\s*string/);
  await sees(section(page, "Recent commits"), "KiB");
  await fitsAPhone(page, "table-phone");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await shoot(page, "table-dark");
  await page.emulateMedia({ colorScheme: "light" });

  await open(page, "sensors");
  await sees(section(page, "Rejected records"), escaped);
  assert.equal(await page.locator("main img").count(), 0);
  assert.doesNotMatch(await page.locator("html").textContent(), /[\u202e\x1b]/);
  await shoot(page, "rejected");

  // A shell makes the same words of what is copied.
  await open(page, "clicks");
  await section(page, "Rescued columns").getByRole("button").press("Enter");
  await sees(section(page, "Rescued columns"), "Copied");
  const line = await page.evaluate(() => navigator.clipboard.readText());
  const words = execFileSync("sh", ["-c", `lakeward() { printf '%s\\n' "$@"; }; ${line}`], { encoding: "utf8" });
  assert.deepEqual(words.trim().split("\n"), ["repair", "--server", setup.busy, "clicks", "--column", "it's_$x", "--type", "string"]);

  await open(page, "payments");
  await sees(section(page, "Verdict"), "was dropped");
  await sees(section(page, "Verdict").locator(".command"), `lakeward resume --server ${setup.busy} payments`);
  await open(page, "webhooks");
  await sees(section(page, "Refused batches"), "Go-http-client");
}

async function firstRecordAndLoss(page) {
  await sees(section(page, "Send a first record"), `kcat -P -b ${setup.emptyKafka} -t users`);
  await shoot(page, "empty");
  execFileSync("sh", ["-c", await page.locator("code", { hasText: "curl" }).textContent()], { stdio: "pipe" });
  await sees(row(page, "users"), /Committing|Up to date/);
  console.log("stop the empty server");
  await sees(page.getByRole("alert"), "The connection to the server is lost. This is how things stood");
  await shoot(page, "lost");
}

async function rights(page) {
  await sees(row(page, "mine"), /Committing|Up to date/);
  await sees(page.locator("header"), "Signed in as bob");
  assert.doesNotMatch(await page.content(), /secret/);
  await open(page, "secret");
  await sees(page.locator("main"), "has no read right");
}

async function pool(page) {
  await sees(row(page, "elsewhere"), /Committing|Up to date/);
  await sees(page.locator("header"), "Whole pool of 2, as told by lane 0");
  await sees(section(page, "Nodes and budgets"), /Lane 0answered this poll.*Lane 1Ready/);
  await shoot(page, "pool");
}

async function main() {
  const browser = await chromium.launch({
    executablePath: setup.chromium,
    args: ["--disable-gpu", "--disable-lcd-text", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  try {
    for (const [address, ...steps] of [[setup.empty, firstRecordAndLoss], [setup.guarded, rights], [setup.pool, pool], [setup.busy, verdicts, keyboard, details]]) {
      const page = await visit(browser, address);
      if (address === setup.busy && setup.screenshots) {
        await page.waitForTimeout(Math.max(3000, started + 65_000 - Date.now()));
        await shoot(page, "overview");
        const tables = await section(page, "Tables").boundingBox();
        await shoot(page, "status-page", { clip: { x: 0, y: 0, width: 1200, height: Math.ceil(tables.y + tables.height + 14) } });
      }
      for (const step of steps) {
        await step(page);
        console.log(`${step.name} passed after ${Date.now() - started} ms`);
      }
      await page.context().close();
    }
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error, faults);
  process.exitCode = 1;
});
