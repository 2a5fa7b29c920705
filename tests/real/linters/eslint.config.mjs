import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  // What it declares is global, and used by the modules beside it.
  {
    files: ["crates/serve/page/types.d.ts"],
    rules: { "@typescript-eslint/no-unused-vars": "off", "@typescript-eslint/no-explicit-any": "off" },
  },
  { ignores: ["crates/serve/page/**"], languageOptions: { globals: globals.node } },
  { files: ["crates/serve/page/**", "tests/real/browser/**"], languageOptions: { globals: globals.browser } },
];
