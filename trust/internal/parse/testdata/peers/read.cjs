// Usage: node read.cjs LIBRARY < texts.json. Prints, for each text, {"value": ...}, or {} if the library refuses it.
const readers = {
  "yaml": (text) => require("yaml").parse(text, { logLevel: "error" }),
  "jsonc-parser": (text) => {
    const errors = [];
    const value = require("jsonc-parser").parse(text, errors, { allowTrailingComma: true });
    if (errors.length > 0) throw errors[0];
    return value;
  },
  "strip-json-comments": (text) => JSON.parse(require("strip-json-comments")(text)),
  "JSON.parse": (text) => JSON.parse(text),
  "@iarna/toml": (text) => require("@iarna/toml").parse(text),
  "smol-toml": (text) => require("smol-toml").parse(text),
  "dotenv": (text) => require("dotenv").parse(text),
  // Options keep gray-matter from caching. A tag after the first --- would pick another engine, and none is sent.
  "gray-matter": (text) => require("gray-matter")(text, {}).data,
  "front matter by js-yaml": (text) => require("js-yaml").load(frontMatter(text)),
  "front matter by yaml": (text) => readers.yaml(frontMatter(text)),
};

function frontMatter(text) {
  return /^---\r?\n([\s\S]*?)\r?\n---/.exec(text)[1].replace(/\n?$/, "\n");
}

// JSON has no dates, infinities or big integers.
function portable(key, value) {
  if (this[key] instanceof Date) return { "(not JSON)": "date" };
  if (typeof value === "number" && !Number.isFinite(value)) return { "(not JSON)": "float" };
  return typeof value === "bigint" ? Number(value) : value;
}

const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
const read = readers[process.argv[2]];
const answers = texts.map((text) => {
  try {
    return JSON.stringify({ value: read(text) ?? {} }, portable);
  } catch (error) {
    if (error.code === "MODULE_NOT_FOUND") throw error;
    return "{}";
  }
});
console.log(`[${answers}]`);
