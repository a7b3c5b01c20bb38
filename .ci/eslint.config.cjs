const js = require("@eslint/js");

// tsc knows the browser's names, and reports those that are undefined.
module.exports = [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
