import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { ignores: ["crates/serve/page/**"], languageOptions: { globals: globals.node } },
  { files: ["crates/serve/page/**", "tests/real/browser/**"], languageOptions: { globals: globals.browser } },
];
