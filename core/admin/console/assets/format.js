// A measure turns a number into [figure, unit].

const grouped = new Intl.NumberFormat("en-US");

export const whole = (n) => grouped.format(n);

export const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

const threeDigits = (n) => (n === 0 ? "0" : n.toFixed(n >= 99.95 ? 0 : n >= 9.995 ? 1 : 2));

function scaled(n, base, units) {
  let power = 0;
  for (; n >= base - 0.5 && power < units.length - 1; power++) n /= base;
  return [power === 0 ? whole(Math.round(n)) : threeDigits(n), units[power]];
}

export const count = (n) => [whole(n), ""];

export const bytes = (n) => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);

export function byteRate(n) {
  const [figure, unit] = bytes(n);
  return [figure, `${unit}/s`];
}

export const rate = (n) => [n > 0 && n < 10 ? n.toFixed(1) : whole(Math.round(n)), "/s"];

export const duration = (seconds) => scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]);

export const percent = (share) => [(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0), "%"];

export const text = (measure, n) => measure(n).join(" ").replace(" /", "/").trim();

// Offsets come as text, since they may exceed what a number holds exactly.
export const offset = (digits) => grouped.format(BigInt(digits));

const pad = (n, width = 2) => String(n).padStart(width, "0");

export function clock(ms) {
  const t = new Date(ms);
  return `${pad(t.getHours())}:${pad(t.getMinutes())}:${pad(t.getSeconds())}`;
}

export function timestamp(ms) {
  const t = new Date(ms);
  if (ms < 0) return "no time";
  if (Number.isNaN(t.getTime())) return `${ms} ms`;
  return `${t.getFullYear()}-${pad(t.getMonth() + 1)}-${pad(t.getDate())} ${clock(ms)}.${pad(t.getMilliseconds(), 3)}`;
}

export const zone = () => new Intl.DateTimeFormat("en-US", { timeZoneName: "short" }).formatToParts().at(-1).value;

export function ago(ms) {
  const seconds = Math.max((Date.now() - ms) / 1000, 0);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

export function sentence(message) {
  return message.charAt(0).toUpperCase() + message.slice(1).replace(/\.?$/, ".");
}

// indentJSON never parses, so numbers keep all their digits, and a document that was cut still works.
export function indentJSON(json) {
  const deepest = 16;
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, deepest))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    return { ",": `,${newline()}`, ":": ": " }[token] ?? token.trim();
  });
}

export function hexDump(hex) {
  return (hex.match(/.{1,32}/g) ?? []).map((line, row) => {
    const pairs = line.match(/../g);
    const ascii = pairs.map((pair) => (pair >= "20" && pair < "7f" ? String.fromCharCode(parseInt(pair, 16)) : "·"));
    return `${pad((row * 16).toString(16), 4)}  ${pairs.join(" ").padEnd(47)}  ${ascii.join("")}`;
  }).join("\n");
}
