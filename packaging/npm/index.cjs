"use strict";

const { existsSync } = require("node:fs");
const { join } = require("node:path");

function getLoadablePath() {
  const path = join(__dirname, process.platform === "darwin" ? "lance.dylib" : "lance.so");
  if (!existsSync(path)) {
    throw new Error(`${path} is missing: this copy of sqlite-lance was built for another platform`);
  }
  return path;
}

function load(db) {
  db.loadExtension(getLoadablePath());
}

module.exports = { getLoadablePath, load };
