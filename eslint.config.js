import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default defineConfig({
  files: ["collector/web/page/*.js"],
  extends: [js.configs.recommended],
  languageOptions: { globals: globals.browser },
  rules: {
    eqeqeq: "error",
    "no-shadow": "error",
    "no-var": "error",
    "prefer-const": "error",
    "no-restricted-properties": [
      "error",
      ...markup.map((property) => ({
        property,
        message: "What nodes send stays text: use dom.js.",
      })),
    ],
  },
});
