// Usage: node verify-webhook.js SECRET HEADERS_AS_JSON BODY. Throws unless the signature is valid.
const { Webhook } = require("standardwebhooks");

const [secret, headers, body] = process.argv.slice(2);
new Webhook(secret).verify(body, JSON.parse(headers));
